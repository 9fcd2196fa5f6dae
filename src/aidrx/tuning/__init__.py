"""Scoring policies against a target, and choosing their settings."""
