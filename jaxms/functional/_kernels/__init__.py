"""Platform-specific kernels, and layout propagation."""
