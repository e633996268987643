"""Cells that combine a network, a loss and an optimizer into a training step."""
