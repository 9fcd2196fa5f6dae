"""Cells, power, beams, QoS classes and the legal values of DRX settings."""
