"""Writing results and settings in the forms that other tools read."""
