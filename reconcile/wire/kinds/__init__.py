"""How each kind is read, defaulted and checked: a file for each, and one table in `table.py`."""
