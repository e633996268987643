"""Compatibility with jaxms 0.1.0: its documented programs and its checkpoints."""
