"""The norms of a block."""
