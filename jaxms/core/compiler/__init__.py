"""Tracing stateful functions into cached, guarded programs."""
