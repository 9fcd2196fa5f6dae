"""The jobs behind the commands, from a file to a result."""
