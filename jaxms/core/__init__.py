"""Tensor, Parameter and Cell, and the transforms that track their state."""
