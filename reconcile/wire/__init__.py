"""The edge: from what callers hold to values, and from values to JSON and requests."""
