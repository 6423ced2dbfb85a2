"""What callers hold: text, YAML, clients' objects and lists, and the bounds on all of them."""
