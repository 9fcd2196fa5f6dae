"""Policies run live: the gNB's `controller`, the Gymnasium `environment`, and the `emulator`."""
