"""Durations as Go spells them, such as "1h30m"."""

import re

_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_SPAN = re.compile(r"([0-9]{1,10}(?:\.[0-9]{1,9})?)(h|ms|m|s|us|µs|ns)")


def seconds_in(text: object) -> float | None:
    """None for anything that is no duration."""
    if not (isinstance(text, str) and text) or (text != "0" and _SPAN.sub("", text)):
        return None
    return float(sum(float(amount) * _UNITS[unit] for amount, unit in _SPAN.findall(text)))
