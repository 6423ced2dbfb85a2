"""The fields of a live child that an apply would leave, although they contradict its manifest.

An apply removes only what we alone own. Nobody owns a default, and an edit belongs to whoever made it:

    the live object has              the manifest has     and the server would
    the default `rollingUpdate`      `type: Recreate`     refuse the two together
    the port "http" edited to 8080   "http" as 80         refuse two ports of one name
    the alias `serviceAccount`       no account any more  bring the account back

So such fields are first added to our own entry in `managedFields`, and the apply then removes them. To patch
the fields themselves would make a second owner, which would block the next change.
"""

from collections.abc import Callable, Iterator
from typing import Any

from reconcile.model.frozen import Json
from reconcile.wire.apply_merge import SERVER_KEYS, fields_in, keyed

_HANDLERS = {"exec", "httpGet", "tcpSocket", "grpc", "sleep"}
_PROBES = "livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop"
_ACCOUNT = "serviceAccountName", "serviceAccount"
# By the name of what holds them, whether a field is among those of which only one may be set.
_ALTERNATIVES: dict[str, Callable[[str], bool]] = {
    **dict.fromkeys(_PROBES, lambda name: name in _HANDLERS),
    "env": lambda name: name != "name",
    "valueFrom": lambda _: True,
    "volumes": lambda name: name != "name",
    "volumeMounts": lambda name: name in ("subPath", "subPathExpr"),
    "defaultBackend": lambda _: True,
    "spec": lambda name: name in ("minAvailable", "maxUnavailable"),
}


def leftovers(wanted: Any, live: Any, ours: Json, name: str = "") -> Json:
    """Spelled as in `managedFields`. It is for Kubernetes' own kinds, whose lists' keys are known."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return _of_map(wanted, live, ours, name)
    if isinstance(wanted, list) and isinstance(live, list):
        return _of_list(wanted, live, ours, name)
    return {}


def _of_map(wanted: Json, live: Json, ours: Json, name: str) -> Json:
    found = {}
    for field in wanted:
        if below := leftovers(wanted[field], live.get(field), ours.get(f"f:{field}", {}), field):
            found[f"f:{field}"] = below
    for field in _contradicting(wanted, live, ours, name):
        if field in live and field not in wanted:
            found[f"f:{field}"] = fields_in(live[field], field, has_schema=True)
    return found


def _contradicting(wanted: Json, live: Json, ours: Json, name: str) -> Iterator[str]:
    is_alternative = _ALTERNATIVES.get(name)
    if is_alternative and any(map(is_alternative, wanted)):
        yield from filter(is_alternative, live)
    if name in ("strategy", "updateStrategy"):
        if wanted.get("type") in ("Recreate", "OnDelete"):
            yield "rollingUpdate"
        elif "rollingUpdate" in wanted and live.get("type") != "RollingUpdate":
            yield "type"
    if name == "spec":
        yield from _former_account(wanted, live, ours)
        # The default of a NetworkPolicy's `policyTypes` goes by whether it had egress rules when it was made.
        if bool(wanted.get("egress")) != bool(live.get("egress")) and (
            "egress" in wanted or "f:egress" in ours
        ):
            yield "policyTypes"


def _former_account(wanted: Json, live: Json, ours: Json) -> list[str]:
    """The server copies each of a pod's two names for its account into the other."""
    account = wanted.get("serviceAccountName") or wanted.get("serviceAccount")
    is_ours = any(field in wanted or f"f:{field}" in ours for field in _ACCOUNT)
    return [field for field in _ACCOUNT if is_ours and live.get(field) != account]


def _of_list(wanted: list[Any], live: list[Any], ours: Json, name: str) -> Json:
    is_of_service = name == "ports" and any(isinstance(each, dict) and "port" in each for each in wanted)
    keys = ("port", "protocol") if is_of_service else SERVER_KEYS.get(name)
    given = keyed(wanted, keys) or {}
    found = {}
    for key, item in (keyed(live, keys) or {}).items():
        if key in given:
            found[f"k:{key}"] = leftovers(given[key], item, ours.get(f"k:{key}", {}), name)
        elif name == "ports" and any(_ports_clash(item, each) for each in given.values()):
            found[f"k:{key}"] = {".": {}, **fields_in(item, has_schema=True)}
    return {step: below for step, below in found.items() if below}


def _ports_clash(one: Json, other: Json) -> bool:
    if "port" in one and not (one.get("name") and other.get("name")):
        return True  # A Service that has several must name each.
    return any(
        one.get(field) and one[field] == other.get(field) for field in ("name", "nodePort", "hostPort")
    )
