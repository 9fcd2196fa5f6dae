"""Predictors of the next downlink gap, for `ai-drx`."""
