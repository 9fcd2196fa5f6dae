"""Running a policy live: the controller, and the Gymnasium environment."""
