"""The search for the best settings of standard DRX, and the margins that advice keeps."""
