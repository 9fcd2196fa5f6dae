"""Base stations: a profile for each, and the files that describe their cells and settings."""
