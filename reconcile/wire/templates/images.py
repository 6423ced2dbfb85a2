"""Container image references, as servers parse them."""

import re

_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_STEP = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?:(?P<host>(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9A-Fa-f:]+\])(?::[0-9]+)?)/)?(?P<path>{_STEP}(?:/{_STEP})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?",
    re.ASCII,
)


def parse_image(image: str) -> re.Match[str] | None:
    is_bare_digest = re.fullmatch("[0-9a-f]{64}", image)
    if len(image) >= 1000 or is_bare_digest or not (parsed := _IMAGE.fullmatch(image)):
        return None
    implied = "" if parsed["host"] or "/" in parsed["path"] else "library/"
    return parsed if len(implied + parsed["path"]) <= 255 else None


def pull_policy(image: str) -> str:
    parsed = parse_image(image)
    if parsed is None:
        return "IfNotPresent"  # The server finds no tag in a reference that it cannot parse.
    is_latest = parsed["tag"] == "latest" or not (parsed["tag"] or parsed["digest"])
    return "Always" if is_latest else "IfNotPresent"
