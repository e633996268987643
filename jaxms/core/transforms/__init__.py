"""Differentiation, vectorization, recomputation and sharding of stateful functions."""
