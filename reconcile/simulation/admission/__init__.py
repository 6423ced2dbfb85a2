"""Which pods the server would admit, and which could start. Start at `namespace.py`."""
