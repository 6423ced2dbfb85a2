"""Kubernetes quantities, which are equal when their values are. A value is a whole number of billionths."""

import re

from reconcile.model.errors import expected

MILLI = 10**6
ONE = 10**9

_UNITS = {suffix: 1000**power for power, suffix in enumerate([*"num", "", *"kMGTPE"])} | {
    f"{prefix}i": ONE * 1024**power for power, prefix in enumerate("KMGTPE", 1)
}
# The bounds on digits keep "1e999999999" from becoming a number of a billion digits.
_QUANTITY = re.compile(
    r"(?P<sign>[+-]?)(?=\.?[0-9])(?P<whole>[0-9]{0,40})(?:\.(?P<fraction>[0-9]{0,40}))?"
    r"(?:[eE](?P<exponent>[+-]?[0-9]{1,2})|(?P<suffix>[KMGTPE]i|[numkMGTPE]?))"
)


def read_quantity(value: object, *, step: int = 1) -> int:
    """The value, rounded away from zero to a whole number of steps as the server rounds it."""
    is_number = type(value) is float or (type(value) is int and value.bit_length() < 128)
    text = repr(value) if is_number else value
    match = _QUANTITY.fullmatch(text.strip()) if isinstance(text, str) else None
    if not match:
        raise expected("a quantity, such as '500m' or '2Gi'", value)
    sign, whole, fraction, exponent, suffix = match.groups("")
    shift = int(exponent or 0) - len(fraction)
    amount: int = int(whole + fraction) * _UNITS[suffix] * 10 ** max(shift, 0)
    if suffix.endswith("i"):  # The server caps a binary amount at 64 bits.
        amount = min(amount, (2**63 - 1) * ONE * 10 ** max(-shift, 0))
    steps: int = -(-amount // (step * 10 ** max(-shift, 0)))
    return -steps * step if sign == "-" else steps * step


def write_quantity(amount: int) -> str:
    """The shortest exact spelling, so that equal amounts are equal strings."""
    exact = [f"{amount // unit}{suffix}" for suffix, unit in _UNITS.items() if amount % unit == 0]
    return min(exact, key=len)
