"""Ways of sleeping, one to a file."""
