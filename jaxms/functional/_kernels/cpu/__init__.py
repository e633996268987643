"""Kernels that are faster than XLA's own code on a CPU."""
