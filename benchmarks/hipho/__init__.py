"""HiPhO, the high-school physics olympiad benchmark (Yu et al., arXiv 2509.07894)."""
