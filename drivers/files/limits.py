"""How much memory a file may claim. These are above what writers produce, and far below what damage does."""

MAX_HEADER_BYTES = 1 << 24
MAX_BLOCK_BYTES = 1 << 27
"""The most that one packet or compressed block of a file may unpack to: eight million events."""
