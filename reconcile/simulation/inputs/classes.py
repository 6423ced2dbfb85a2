"""The RuntimeClasses and PriorityClasses in the input. A kind of which none is live is taken on trust."""

from collections.abc import Iterator

from reconcile.model.frozen import Json
from reconcile.model.needs import Name
from reconcile.wire.sources.clients import as_dict

# Each with the field of a pod's spec that names one.
CLASS_FIELDS = {"RuntimeClass": "runtimeClassName", "PriorityClass": "priorityClassName"}


class Classes:
    def __init__(self) -> None:
        self._overheads: dict[Name, Json] = {}
        self._dumped_kinds: set[str] = set()

    def add(self, name: Name, item: Json, *, is_live: bool) -> None:
        """A manifest wins over the live object, whichever comes first."""
        if is_live:
            self._dumped_kinds.add(name.kind)
        if name not in self._overheads or not is_live:
            self._overheads[name] = as_dict(as_dict(item.get("overhead") or {}).get("podFixed") or {})

    def hides_overhead(self, pod: Json) -> bool:
        name = pod.get("runtimeClassName", "")
        return bool(name) and Name("RuntimeClass", name) not in self._overheads

    def with_overhead(self, pod: Json) -> Json:
        runtime_class = Name("RuntimeClass", pod.get("runtimeClassName", ""))
        if runtime_class not in self._overheads:
            return pod
        return {**pod, "overhead": self._overheads[runtime_class]}

    def refusals(self, pod: Json) -> Iterator[str]:
        for kind in sorted(self._dumped_kinds):
            name = pod.get(CLASS_FIELDS[kind])
            if name and Name(kind, name) not in self._overheads:
                yield f'{kind} "{name}" not found'
