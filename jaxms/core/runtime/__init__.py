"""Process-wide context, dtypes and the allocator."""
