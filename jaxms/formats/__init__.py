"""File formats: conversions between bytes and NumPy arrays, without JAX."""
