"""CombiGraph-Vis, the discrete mathematics olympiad benchmark (Mahdavi et al., arXiv 2510.27094)."""
