"""Kernels for NVIDIA GPUs.

Modules named `pallas_*` are imported on first use, since Pallas takes a while to import.
"""
