"""A parent on the model server, with stand-ins for the controllers of its children."""

import json
from datetime import timedelta

from attrs import evolve

import reconcile
from reconcile.controller import Call
from reconcile.releases import Stage, plan_release
from reconcile.testing import NOON, custom_resource
from tests.controller.server import Server
from tests.helpers import annotated, merged
from tests.simulation.builders import job, manifest, thing

SHOP = reconcile.Kind("example.com/v1", "Shop", "shops")
MANIFEST = "reconcile-rollouts/manifest"
ZONES = ("a", "b", "c")


def config(name="settings", kind="ConfigMap", version="v1", **fields):
    return thing(kind, name, version, stored=False, **fields)


def only(*objects):
    return [Stage("only", objects)]


def marked(child, words):
    return merged(child, annotated({"reconcile-rollouts/child": words}))


def like(kind, version="apps/v1", name="web", image="web:1", **spec):
    """A workload of another kind, with a Deployment's selector and template."""
    plain = merged(manifest(name, image=image), {"spec": {"strategy": None}})
    return merged(plain, {"apiVersion": version, "kind": kind, "spec": spec})


def shop(image="v1", zones=ZONES, replicas=2, at_once=1):
    return [
        Stage("migrate", [config(data={"image": image}), job(image=image)]),
        Stage("api", [manifest("api", image=image)]),
        Stage("workers", [manifest(zone, image=image, replicas=replicas) for zone in zones], at_once),
    ]


def image_of(found):
    return found["spec"]["template"]["spec"]["containers"][0]["image"]


def deployment_status(found, reason="NewReplicaSetAvailable", *, old=0, down=0, available="True"):
    size = found["spec"]["replicas"]
    conditions = [
        {"type": "Progressing", "status": "True", "reason": reason},
        {"type": "Available", "status": available},
    ]
    counts = {"replicas": size + old, "updatedReplicas": size, "availableReplicas": size - down}
    return {"observedGeneration": found["metadata"]["generation"], **counts, "conditions": conditions}


def ending(name):
    return {"conditions": [{"type": name, "status": "True"}], "ready": 0}


class Cluster:
    def __init__(self, stages=None, kinds=(), **declared):
        self.server = Server()
        self.stages = stages
        self.kinds = [evolve(SHOP, **declared), *kinds]
        self.now = NOON
        self.wait(0)
        self.server.put("shops", custom_resource(SHOP, "shop", spec={"anything": 1}))

    @property
    def parent(self):
        return self.server.objects["shops", "shop"]

    @property
    def ready(self):
        return next(each for each in self.parent["status"]["conditions"] if each["type"] == "Ready")

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        self.server.time = self.now.isoformat()

    def annotate(self, **annotations):
        self.patch(
            "shop", annotated({f"reconcile-rollouts/{name}": value for name, value in annotations.items()})
        )

    def command(self, text):
        """Give it, and tell whether it was taken."""
        self.annotate(command=text)
        code = self.plan().actions[0].code
        self.step()
        return code == "CommandTaken"

    def restore_parent(self):
        """As after an orphaning delete, or from a backup: it has a new uid, and its children no owner."""
        parent = self.server.delete("shops", "shop")
        for (plural, name), found in list(self.server.objects.items()):
            if MANIFEST in found["metadata"].get("annotations", {}):
                self.server.patch(plural, name, {"metadata": {"ownerReferences": None}})
        self.server.put("shops", merged(parent, {"status": None}))

    def images(self, *names):
        return [image_of(self[name]) for name in names]

    def find(self, name):
        """The plural and the object. A Job is found by the name in its manifest, and the newest counts."""
        found = [
            (plural, each)
            for (plural, stored), each in self.server.objects.items()
            if name in (stored, stored[:-11])
        ]
        return found[-1]

    def __getitem__(self, name):
        return self.find(name)[1]

    def patch(self, name, body):
        plural, found = self.find(name)
        self.server.patch(plural, found["metadata"]["name"], body)

    def report(self, name, *arguments, **options):
        self.patch(name, {"status": deployment_status(self[name], *arguments, **options)})

    def plan(self, stages=None):
        self.stages = self.stages if stages is None else stages
        return plan_release(
            self.parent, self.stages, list(self.server.objects.values()), now=self.now, kinds=self.kinds
        )

    def serve(self, request):
        return self.server.serve(
            Call(
                request.method,
                request.path,
                json.dumps(request.body).encode(),
                {"Content-Type": request.content_type},
            )
        )

    def step(self, stages=None):
        """Send one plan, and tell what it did to children."""
        plan = self.plan(stages)
        assert [self.serve(each).status for each in reconcile.to_requests(plan)] == [200] * len(
            reconcile.to_requests(plan)
        )
        return [
            f"{type(each).__name__} {each.name[:-11] if each.target.kind.name == 'Job' else each.name}"
            for each in plan.actions
            if each.target != plan.workload
        ]

    def finish(self, failing=()):
        for each in self.server.items("deployments"):
            fails = (each["metadata"]["name"], image_of(each)) in failing
            self.report(each["metadata"]["name"], *["ProgressDeadlineExceeded"] * fails, old=fails * 1)
        for each in self.server.items("jobs"):
            self.patch(
                each["metadata"]["name"],
                {"status": ending("Failed" if ("migrate", image_of(each)) in failing else "Complete")},
            )

    def run(self, stages=None, failing=()):
        """What each plan did, while the children finish at once."""
        steps = []
        while step := self.step(stages):
            steps.append(step)
            assert len(steps) < 20, steps
            self.finish(failing)
        return steps


def released(stages=None, kinds=(), **declared):
    cluster = Cluster(shop() if stages is None else stages, kinds, **declared)
    cluster.run()
    return cluster
