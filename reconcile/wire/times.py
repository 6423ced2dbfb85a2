"""Times, as the API writes them and as clients and YAML parsers hand them over."""

from datetime import UTC, date, datetime

from reconcile.model.errors import expected

# Leaves room to add any 32-bit number of seconds without overflow.
_LAST_YEAR = 9000
# Bound once, since a fleet has millions of times.
_parse = datetime.fromisoformat


def read_time(value: object, _: object = None, path: str = "") -> datetime:
    try:
        time = _parse(value) if isinstance(value, str) and len(value) <= 64 else value
        if isinstance(time, datetime) and time.year < _LAST_YEAR:
            if time.tzinfo is UTC:
                return time
            if time.utcoffset() is not None:
                return time.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise expected("a time with a time zone, such as '2026-01-02T15:04:05Z'", value, path)


def read_now(now: object) -> datetime:
    if not isinstance(now, datetime) or now.utcoffset() is None:
        raise expected("a timezone-aware datetime, such as datetime.now(UTC)", now, "now")
    return read_time(now, path="now")


def write_time(time: date) -> str:
    return time.isoformat().replace("+00:00", "Z")
