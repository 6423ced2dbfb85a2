"""One namespace of a live control plane, with a stand-in kubelet and a controller made of the library."""

import contextlib
import ipaddress
import itertools
import threading
import time
from datetime import UTC, datetime

import reconcile
from docs.examples.shop_operator import SHOP
from docs.examples.webapp import WEBAPP
from reconcile import testing
from tests.helpers import merged
from tests.live.control_plane import RefusedError, eventually

# A custom kind with a Deployment's spec.
WIDGET = reconcile.Kind("example.com/v1", "Widget", "widgets")
API = {
    "deployments": "apis/apps/v1",
    "replicasets": "apis/apps/v1",
    "pods": "api/v1",
    "replicationcontrollers": "api/v1",
    "deploymentconfigs": "apis/apps.openshift.io/v1",
    "endpointslices": "apis/discovery.k8s.io/v1",
    "widgets": "apis/example.com/v1",
    "webapps": "apis/example.com/v1",
    **dict.fromkeys(("configmaps", "services", "events", "serviceaccounts"), "api/v1"),
    **dict.fromkeys(("secrets", "resourcequotas", "limitranges", "persistentvolumeclaims"), "api/v1"),
    "leases": "apis/coordination.k8s.io/v1",
    **dict.fromkeys(("canarydeployments", "shops"), "apis/example.com/v1"),
    "statefulsets": "apis/apps/v1",
    "daemonsets": "apis/apps/v1",
    "networkpolicies": "apis/networking.k8s.io/v1",
    "jobs": "apis/batch/v1",
}
_numbers = itertools.count(1)
# Only ever written down: nothing connects to a pod.
_addresses = map(ipaddress.ip_address, itertools.count(int(ipaddress.ip_address("198.18.0.1"))))


def stand_in_crd(group, kind, versions, short_names=(), rising=()):
    """`rising` names the counters of the status that the real server lets no write lower."""
    never_lower = {"type": "integer", "x-kubernetes-validations": [{"rule": "self >= oldSelf"}]}
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    status = {**anything, "properties": dict.fromkeys(rising, never_lower)}
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    served = {
        "served": True,
        "schema": {"openAPIV3Schema": {**anything, "properties": {"status": status}}},
        "subresources": {"status": {}, "scale": scale},
    }
    names = {"kind": kind, "plural": f"{kind.lower()}s", "shortNames": list(short_names)}
    versions = [{"name": name, "storage": name == versions[0], **served} for name in versions]
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": versions}
    return {"metadata": {"name": f"{names['plural']}.{group}"}, "spec": spec}


def install(plane, crd):
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    plane.call(
        "POST", path, {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", **crd}
    )

    def is_established():
        conditions = plane.call("GET", f"{path}/{crd['metadata']['name']}")["status"]["conditions"] or []
        return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)

    eventually(is_established, "the CRD")


def is_ready(pod):
    return any(
        each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ())
    )


def image_of(found):
    return found["spec"].get("template", found)["spec"]["containers"][0]["image"]


@contextlib.contextmanager
def repeating(*steps):
    """Run each step over and over in a thread of its own, and raise what any of them raised."""
    stop, errors = threading.Event(), []

    def loop(step):
        try:
            while not stop.wait(0.02):
                step()
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=loop, args=[step]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]


class Namespace:
    def __init__(self, plane):
        self.plane, self.name = plane, f"test-{next(_numbers)}"
        self.api = dict(API)
        self.kinds = ["deployments", "replicasets", "pods"]
        self.policy = reconcile.Policy()
        plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})

    def path(self, plural, *rest):
        return "/".join(["", self.api[plural], "namespaces", self.name, plural, *rest])

    def create(self, built):
        """Store an object of `reconcile.testing`, less what only a server may set."""
        unstored = dict.fromkeys(("uid", "resourceVersion", "generation", "creationTimestamp", "namespace"))
        body = merged(built, {"metadata": unstored, "status": None})
        return self.plane.call("POST", self.path(f"{built['kind'].lower()}s"), body)

    def get(self, plural, name="web"):
        return self.plane.call("GET", self.path(plural, name))

    def items(self, plural):
        return self.plane.call("GET", self.path(plural))["items"]

    def patch(self, plural, body, name="web", *subresource):
        return self.plane.call("PATCH", self.path(plural, name, *subresource), body)

    def set_image(self, image, plural="deployments"):
        self.patch(
            plural, {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": image}]}}}}
        )

    def cli(self, program, *arguments, **options):
        return self.plane.cli(program, f"--namespace={self.name}", *arguments, **options)

    def view(self):
        return reconcile.load(
            [self.plane.call("GET", self.path(plural)) for plural in self.kinds], kinds=[WIDGET, WEBAPP]
        )

    def plans(self, view=None):
        return list(reconcile.plan_all(view or self.view(), now=datetime.now(UTC), policy=self.policy))

    def send(self, requests):
        """Whether all went through. Only a stale view may be refused."""
        for request in requests:
            try:
                self.plane.call(request.method, request.path, request.body, request.content_type)
            except RefusedError as error:
                if error.status not in (404, 409):
                    raise
                return False
        return True

    def reconcile(self):
        for plan in self.plans():
            self.send(reconcile.to_requests(plan))

    def kubelet(self, most=None, is_broken=lambda pod: image_of(pod) == "broken"):
        """Start pods, oldest first, except those of the image "broken". Hooks run to their end at once."""
        pods = sorted(self.items("pods"), key=lambda pod: int(pod["metadata"]["resourceVersion"]))
        pending = [pod for pod in pods if pod["status"]["phase"] == "Pending" and not is_broken(pod)]
        for pod in pending[:most]:
            ready = {"type": "Ready", "status": "True", "lastTransitionTime": f"{datetime.now(UTC):%FT%TZ}"}
            runs_once = pod["spec"]["restartPolicy"] != "Always"
            running = {"phase": "Running", "conditions": [ready], "podIP": str(next(_addresses))}
            status = {"phase": "Succeeded"} if runs_once else running
            with contextlib.suppress(RefusedError):
                self.patch("pods", {"status": status}, pod["metadata"]["name"], "status")
        return len(pending[:most])

    def churn(self):
        """Touch the status of every pod, as busy nodes do."""
        for pod in self.items("pods"):
            with contextlib.suppress(RefusedError):
                self.patch(
                    "pods", {"status": {"message": str(time.monotonic())}}, pod["metadata"]["name"], "status"
                )

    def sizes(self, plural="replicasets"):
        return {image_of(each): each["spec"]["replicas"] for each in self.items(plural)}

    def until(self, check, what, *steps):
        def attempt():
            for step in steps:
                step()
            return check()

        return eventually(attempt, what, pause=0.02)

    def is_settled(self):
        return not any(plan.actions or plan.waiting for plan in self.plans())

    def settle(self):
        self.until(self.is_settled, "the rollout to end", self.reconcile, self.kubelet)

    def versions(self):
        return {each.key: each.metadata.resource_version for each in self.view()}

    def until_still(self, seconds=0.4):
        """Wait until nobody has written for a while."""

        def is_still():
            before = self.versions()
            time.sleep(seconds)
            return before == self.versions()

        eventually(is_still, "the controllers to rest")

    def bookmark(self):
        return self.plane.call("GET", self.path("pods"))["metadata"]["resourceVersion"]

    def events_since(self, version, *plurals):
        """Every write since a bookmark, in the order in which the server took them."""
        events = []
        for plural in plurals:
            query = f"?watch=true&resourceVersion={version}&timeoutSeconds=1"
            events += self.plane.call("GET", self.path(plural) + query, stream=True)
        return sorted(events, key=lambda event: int(event["object"]["metadata"]["resourceVersion"]))

    def moments_since(self, version, *plurals):
        """What existed after each of those writes, as lists by kind. The bookmark must precede all of it."""
        objects = {}
        for event in self.events_since(version, *plurals):
            found = event["object"]
            objects[found["metadata"]["uid"]] = found
            if event["type"] == "DELETED":
                del objects[found["metadata"]["uid"]]
            moment = {
                plural: [each for each in objects.values() if f"{each['kind'].lower()}s" == plural]
                for plural in plurals
            }
            yield int(found["metadata"]["resourceVersion"]), moment


def new_shop(here, name="shop", **spec):
    spec = {"image": "v1", "zones": ["a", "b", "c"], "workers": 2, "soak": "0s", **spec}
    return here.create(testing.custom_resource(SHOP, name, spec=spec))
