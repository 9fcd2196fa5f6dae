"""Real programs that send their traffic through a cell and a policy, on Linux."""
