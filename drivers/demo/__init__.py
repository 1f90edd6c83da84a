"""The `demo` source, and the drawn people in it."""
