"""Parameters, initializers and random state."""
