"""Kubernetes quantities, which are equal when their values are."""

import math
import re
from fractions import Fraction

from reconcile.model.errors import expected

_BINARY = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", 1)}
_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)}
# The bounds on digits keep "1e999999999" from becoming a number of a billion digits.
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))"
    r"(?:[eE](?P<exponent>[+-]?[0-9]{1,2})|(?P<suffix>[KMGTPE]i|[numkMGTPE]?))"
)


def read_quantity(value: object, *, step: Fraction = _DECIMAL["n"]) -> Fraction:
    """The value, rounded away from zero to a whole number of steps as the server rounds it."""
    is_number = type(value) is float or (type(value) is int and value.bit_length() < 128)
    text = repr(value) if is_number else value
    match = _QUANTITY.fullmatch(text.strip()) if isinstance(text, str) else None
    if not match:
        raise expected("a quantity, such as '500m' or '2Gi'", value)
    suffix = match["suffix"] or ""
    unit = _BINARY.get(suffix) or _DECIMAL[suffix] * Fraction(10) ** int(match["exponent"] or 0)
    exact = Fraction(match["number"]) * unit
    return math.ceil(abs(exact) / step) * (step if exact >= 0 else -step)


def write_quantity(amount: Fraction) -> str:
    """The shortest exact spelling, so that equal amounts are equal strings."""
    units = {**_DECIMAL, **_BINARY}
    spellings = [f"{amount / unit}{suffix}" for suffix, unit in units.items() if amount % unit == 0]
    return min(spellings, key=len)
