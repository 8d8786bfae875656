"""The dataset download: every grader's and judge's mark for each solution and item, for reuse."""
