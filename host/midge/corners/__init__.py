"""ACT-CORNER on the host: finding corners, judging them, and training the weights."""
