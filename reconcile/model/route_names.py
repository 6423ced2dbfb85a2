"""Which of the Gateway API's routes a strategy names, in the syntax of Argo Rollouts' plugin for them.

Nothing here is an error. What plans cannot set is left to the caller's own code, with the reason why.
"""

from collections.abc import Mapping
from typing import Any

from reconcile.model.annotations import RouteKind
from reconcile.model.strategy import NamedRoutes

_PLUGIN = "argoproj-labs/gatewayAPI"
_KINDS: dict[str, RouteKind] = {"httpRoute": "HTTPRoute", "grpcRoute": "GRPCRoute"}
# These fields of `trafficRouting`, and of the plugin, name no router and no route.
_ABOUT_ROUTING = {"plugins", "maxTrafficWeight", "managedRoutes"}
_ABOUT_PLUGIN = {
    "namespace",
    "configMap",
    "disableInProgressLabel",
    "inProgressLabelKey",
    "inProgressLabelValue",
}


def read_named_routes(routing: Mapping[str, Any]) -> NamedRoutes | None:
    """None if it does not have that plugin."""
    plugins = routing.get("plugins")
    if not isinstance(plugins, Mapping) or _PLUGIN.lower() not in [str(name).lower() for name in plugins]:
        return None
    plugin = plugins.get(_PLUGIN)
    if not isinstance(plugin, Mapping):
        return NamedRoutes((), None, (f"something other than {_PLUGIN}: {{httpRoute: NAME}}",))
    others = [name for name in routing if name not in _ABOUT_ROUTING and routing[name] is not None]
    others += [name for name in plugins if name != _PLUGIN and plugins[name] is not None]
    routes: list[tuple[RouteKind, str]] = []
    for field, value in plugin.items():
        if field in _ABOUT_PLUGIN or not value:
            continue
        names = _names_in(field, value)
        if names:
            routes += [(_KINDS[field.removesuffix("s")], name) for name in names]
        else:
            others.append(_described(field))
    return NamedRoutes(tuple(dict.fromkeys(routes)), plugin.get("namespace") or None, tuple(others))


def _described(field: str) -> str:
    """A field from which no name could be read."""
    if field in _KINDS:
        return f"a value of {field} that is not a name"
    if field[:-1] not in _KINDS:
        return field
    return f"a value of {field} that is not a list of {{name: NAME}}"


def _names_in(field: str, value: object) -> list[str]:
    """It is empty unless all of the field can be read."""
    names: list[Any] = []
    if field in _KINDS:
        names = [value]
    elif field.removesuffix("s") in _KINDS and isinstance(value, list):
        names = [each.get("name") if isinstance(each, Mapping) else None for each in value]
    if not all(name and isinstance(name, str) for name in names):
        return []
    return names
