"""Where a Machine's provider spec really differs from its template's.

The two are never copies: a webhook fills in defaults, controllers write to the Machine, and an upgrade
changes the template's boot image.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from reconcile.model.errors import as_text
from reconcile.model.frozen import Document, Json


class Provider(NamedTuple):
    # A running node updates its own system, so a new boot image is no reason to replace it.
    boot_image: tuple[str, ...] = ()
    # What a Machine may gain where its template has nothing.
    filled_in: tuple[str, ...] = ()
    # The field that names the size of a machine.
    instance: str | None = None


_AZURE_NETWORK = ("vnet", "subnet", "networkResourceGroup", "internalLoadBalancer")
_PROVIDERS = {
    "AWSMachineProviderConfig": Provider(("ami",), ("instanceType", "placement.region"), "instanceType"),
    "AzureMachineProviderSpec": Provider(
        ("image",), ("vmSize", "location", "resourceGroup", *_AZURE_NETWORK), "vmSize"
    ),
    "GCPMachineProviderSpec": Provider(
        ("disks[].image",),
        ("machineType", "networkInterfaces", "tags", "disks", "disks[].type", "gpus[].count"),
        "machineType",
    ),
    "VSphereMachineProviderSpec": Provider(("template",)),
    "PowerVSMachineProviderConfig": Provider(
        (), ("systemType", "processorType", "processors", "memoryGiB"), "systemType"
    ),
}
_HEADER = ("apiVersion", "kind", "metadata")
_SECRETS = [
    name + part for name in ("userDataSecret", "credentialsSecret") for part in ("", ".name", ".namespace")
]
# Their mere presence asks for a spot instance.
_MEANT_WHEN_EMPTY = ("spotMarketOptions", "spotVMOptions")
# A false or 0 that is not the same as leaving the field out. Without `publicIp`, the subnet decides.
_MEANT_WHEN_FALSE = ("publicIp", "deleteOnTermination", "natRule", "portSecurity", "adminStateUp")


def provider_of(value: Json) -> Provider:
    return _PROVIDERS.get(as_text(value.get("kind")), Provider())


def differing_paths(template: Document, machine: Document, ignored: Sequence[str]) -> tuple[str, ...]:
    if template == machine:
        return ()
    wanted = template.thaw()
    found = machine.thaw()
    provider = provider_of(wanted)
    for path in (*_HEADER, *provider.boot_image, *ignored):
        _drop(wanted, path, unless_in=None)
        _drop(found, path, unless_in=None)
    wanted = _pruned(wanted)
    found = _pruned(found)
    for path in (*_SECRETS, *provider.filled_in):
        _drop(found, path, unless_in=wanted)
    return tuple(_differences(wanted, _pruned(found), ""))


def is_meant_when_false(path: str) -> bool:
    """A stored record may leave out an old machine that differs only there, so that is no alteration."""
    return path.rpartition(".")[2] in _MEANT_WHEN_FALSE


def differing_boot_image(template: Document, machine: Document, ignored: Sequence[str]) -> list[str]:
    if template == machine:
        return []
    wanted = _pruned(template.thaw())
    found = _pruned(machine.thaw())
    return [
        path
        for path in provider_of(wanted).boot_image
        if path not in ignored and _values_at(wanted, path) not in ([], _values_at(found, path))
    ]


def _values_at(value: Any, path: str) -> list[object]:
    step, _, rest = path.partition(".")
    found = value.get(step.removesuffix("[]")) if isinstance(value, dict) else None
    items = found if isinstance(found, list) else [found]
    return [each for item in items if item for each in (_values_at(item, rest) if rest else [item])]


def _drop(value: object, path: str, *, unless_in: object) -> None:
    """Remove a path, such as `disks[].type`, wherever the other side lacks it."""
    step, _, rest = path.partition(".")
    key = step.removesuffix("[]")
    if not (isinstance(value, dict) and key in value):
        return
    other = unless_in.get(key) if isinstance(unless_in, dict) else None
    if not rest:
        if other is None:
            del value[key]
    elif key == step:
        _drop(value[key], rest, unless_in=other)
    elif isinstance(value[key], list):
        others = dict(enumerate(other)) if isinstance(other, list) else {}
        for position, item in enumerate(value[key]):
            _drop(item, rest, unless_in=others.get(position))


def _pruned(value: Any) -> Any:
    if isinstance(value, list):
        return [_pruned(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: kept for key, item in value.items() if _says_something(key, kept := _pruned(item))}


def _says_something(key: str, value: object) -> bool:
    if key == "shieldedInstanceConfig" and isinstance(value, dict):
        return bool(value) and list(value.values()) != ["Disabled"] * 3  # GCP's controllers add that.
    if key in _MEANT_WHEN_FALSE:
        return isinstance(value, int) or bool(value)
    return bool(value) or (key in _MEANT_WHEN_EMPTY and value == {})


def _differences(wanted: object, found: object, path: str) -> Iterator[str]:
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in sorted(wanted.keys() | found.keys()):
            yield from _differences(wanted.get(key), found.get(key), f"{path}.{key}" if path else key)
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        pairs = zip(wanted, found, strict=True)
        yield from dict.fromkeys(each for pair in pairs for each in _differences(*pair, f"{path}[]"))
    elif wanted != found:
        yield path.removesuffix("[]")
