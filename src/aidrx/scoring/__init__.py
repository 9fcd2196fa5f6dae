"""Running policies under the same conditions, and holding their figures to the target."""
