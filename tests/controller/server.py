"""A model API server that speaks bytes, with a ReplicaSet controller and kubelets. It has one namespace."""

import json
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.helpers import merged


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    retry_after: str | None = None


def refusal(status, message):
    return Answer(
        status,
        json.dumps({"kind": "Status", "status": "Failure", "code": status, "message": message}).encode(),
    )


def success(found):
    return Answer(200, json.dumps(found).encode())


def address_of(call):
    """The plural, the name, the subresource and the query."""
    url = urlsplit(call.path)
    plural, name, subresource, *_ = [*url.path.partition("/namespaces/default/")[2].split("/"), None, None]
    return plural, name, subresource, dict(parse_qsl(url.query))


def field_set(value):
    return {f"f:{name}": field_set(item) for name, item in value.items()} if isinstance(value, dict) else {}


def removal(owned, applied):
    """The patch that removes the owned fields which are no longer applied."""
    patch = {}
    for step, below in owned.items():
        if below:
            patch[step[2:]] = removal(below, applied.get(step[2:], {}))
        elif step[2:] not in applied and step != "f:uid":
            patch[step[2:]] = None
    return patch


def unchanged(owned, before, after):
    """The owned fields that another's write has left as they were."""
    kept = {}
    for step, below in owned.items():
        old, new = before.get(step[2:]), after.get(step[2:])
        if old == new or (below and (below := unchanged(below, old, new or {}))):
            kept[step] = below
    return kept


class Server:
    def __init__(self):
        self.objects, self.events, self.version, self.oldest, self._pages = {}, [], 0, 0, {}
        # It may refuse a create with its own words.
        self.admit = lambda plural, body: None
        # The time that an apply gets in `managedFields`.
        self.time = "2026-01-01T12:00:00Z"

    def items(self, plural):
        return [found for (each, _), found in sorted(self.objects.items()) if each == plural]

    def put(self, plural, found):
        key = plural, found["metadata"]["name"]
        if found != (before := self.objects.get(key)):
            self.version += 1
            meta = {
                "uid": f"uid-{self.version}",
                "generation": 1,
                "creationTimestamp": "2026-01-01T12:00:00Z",
            }
            if before:
                meta = {
                    "generation": before["metadata"]["generation"] + (before.get("spec") != found.get("spec"))
                }
            meta |= {"namespace": "default", "resourceVersion": str(self.version)}
            self.objects[key] = merged(found, {"metadata": meta})
            self.events.append((plural, "MODIFIED" if before else "ADDED", self.objects[key]))
        return self.objects[key]

    def patch(self, plural, name, body):
        stored = self.objects[plural, name]
        after = merged(stored, body)
        if entries := after["metadata"].get("managedFields"):
            entry = {**entries[0], "fieldsV1": unchanged(entries[0]["fieldsV1"], stored, after)}
            after = merged(after, {"metadata": {"managedFields": [entry]}})
        return self.put(plural, after)

    def delete(self, plural, name):
        self.version += 1
        gone = merged(self.objects.pop((plural, name)), {"metadata": {"resourceVersion": str(self.version)}})
        self.events.append((plural, "DELETED", gone))
        return gone

    def compact(self):
        self.oldest, self._pages = self.version, {}

    def serve(self, call):
        plural, name, subresource, query = address_of(call)
        body = json.loads(call.body or "{}")
        if call.method == "POST":
            return self._create(plural, body)
        if name is None:
            return self._page(plural, query)
        is_apply = call.headers.get("Content-Type") == "application/apply-patch+yaml"
        if is_apply and (plural, name) not in self.objects:
            return (
                refusal(409, "uid mismatch") if "uid" in body["metadata"] else self._apply(plural, name, body)
            )
        if (stored := self.objects.get((plural, name))) is None:
            return refusal(404, "not found")
        expects = body.get("preconditions") or body.get("metadata", {})
        if any(expects.get(key) not in (None, stored["metadata"][key]) for key in ("uid", "resourceVersion")):
            return refusal(409, "the object has been modified")
        if call.method == "DELETE":
            return success(self.delete(plural, name))
        if is_apply:
            return self._apply(plural, name, body)
        taken = {key: value for key, value in body.items() if key != ("spec" if subresource else "status")}
        return success(self.patch(plural, name, taken))

    def _apply(self, plural, name, body):
        """To it, every list is atomic."""
        stored, body = (
            self.objects.get((plural, name), {}),
            merged(body, {"metadata": {"resourceVersion": None}}),
        )
        (owned,) = stored.get("metadata", {}).get("managedFields") or [{"fieldsV1": {}}]
        entry = {"manager": "reconcile-rollouts", "operation": "Apply", "fieldsV1": field_set(body)}
        entry["time"] = self.time
        kept = merged(stored, removal(owned["fieldsV1"], body))
        return self.admit(plural, body) or success(
            self.put(plural, merged(merged(kept, body), {"metadata": {"managedFields": [entry]}}))
        )

    def _create(self, plural, body):
        name = body["metadata"].get("name") or f"{body['metadata']['generateName']}{self.version}"
        if (plural, name) in self.objects:
            return refusal(409, "already exists")
        return self.admit(plural, body) or success(
            self.put(plural, merged(body, {"metadata": {"name": name}}))
        )

    def _page(self, plural, query):
        if "continue" in query and query["continue"] not in self._pages:
            return refusal(410, "the continue parameter is too old")
        version, items = self._pages.get(query.get("continue")) or (self.version, self.items(plural))
        size, meta = min(int(query["limit"]), 3), {"resourceVersion": str(version)}
        if items[size:]:
            meta["continue"] = f"{plural} & {len(self._pages)}="
            self._pages[meta["continue"]] = version, items[size:]
        bare = [merged(each, {"kind": None, "apiVersion": None}) for each in items[:size]]
        return success({"metadata": meta, "items": bare})

    def since(self, plural, version):
        """A watch's lines after this version, and whether it ends there."""
        if version < self.oldest:
            expired = json.loads(refusal(410, "too old resource version").body)
            return json.dumps({"type": "ERROR", "object": expired}).encode() + b"\n", True
        fresh = [(how, found) for each, how, found in self.events[version:] if each == plural]
        return b"".join(
            json.dumps({"type": how, "object": found}).encode() + b"\n" for how, found in fresh
        ), False

    def run_sets(self):
        """Each set's pods go at once, and come one at a time."""
        for found in self.items("replicasets"):
            size, status = found["spec"]["replicas"], found.get("status", {})
            up = min(size, status.get("availableReplicas", 0) + 1, status.get("replicas", 0))
            counts = {
                "replicas": size,
                "fullyLabeledReplicas": size,
                "readyReplicas": up,
                "availableReplicas": up,
            }
            status = {**counts, "observedGeneration": found["metadata"]["generation"]}
            self.patch("replicasets", found["metadata"]["name"], {"status": status})
