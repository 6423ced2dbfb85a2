"""Random histories of a release, with cut plans, lagging caches, new versions and failing children.

Each write is judged by what the children really run, and not by what the planner could see.
"""

import json
from random import Random

import reconcile
from reconcile.releases import plan_release
from reconcile.testing import NOON
from tests.histories.watcher import ViolationError, played, require
from tests.releases.cluster import SHOP, Cluster, ending, image_of, shop
from tests.simulation.builders import containers

STEPS = {"plan": 30, "send": 50, "catch_up": 40, "work": 40, "release": 3, "resize": 1, "rezone": 1}
STEPS |= {"cut": 3, "crash": 1, "edit": 0.5, "remove": 0.5, "sicken": 1}
PLURALS = "shops", "configmaps", "jobs", "deployments"


class ReleaseHistory:
    def __init__(self, seed):
        chance = Random(seed)
        self.cluster, self.title, self.at_once = Cluster(), "a release", chance.choice([1, 1, 2])
        self.server = self.cluster.server
        names = chance.choices(list(STEPS), list(STEPS.values()), k=chance.randint(100, 600))
        self.script = [(name, chance.getrandbits(32)) for name in ["release", *names]]
        self.view, self.seen, self.unsent = {}, dict.fromkeys(PLURALS, 0), []
        # The image that each Deployment has rolled out, and each name and image that has ever completed.
        self.running, self.completed = {}, set()
        # The zones that the release has set rolling, and the names and images that will fail.
        self.rolling, self.doomed = set(), set()

    def run(self, script=None, trace=None):
        self.ask(image="v0", zones=list("abc"), replicas=2, at_once=self.at_once, anything=None)
        return played(self, script, trace, begin=self.finish)

    def picture(self):
        images = [f"{each['metadata']['name']}={image_of(each)}" for each in self.server.items("deployments")]
        return f"{self.cluster.parent['spec']['image']}: {' '.join(images)}, rolling {sorted(self.rolling)}"

    def ask(self, **spec):
        self.cluster.patch("shop", {"spec": spec})

    def release(self, chance):
        self.ask(image=(image := f"v{chance.randrange(5)}"))
        if chance.random() < 0.4 and image != "v0":
            self.doomed.add((chance.choice(["migrate", "api", *"abc"]), image))

    def resize(self, chance):
        self.ask(replicas=chance.randint(1, 4))

    def rezone(self, chance):
        self.ask(zones=sorted(chance.sample("abcd", 3)))

    def some_deployment(self, chance):
        names = [each["metadata"]["name"] for each in self.server.items("deployments")]
        return chance.sample(names, min(1, len(names)))

    def edit(self, chance):
        for name in self.some_deployment(chance):
            self.cluster.patch(name, containers(image="by-hand"))
            self.rolling.discard(name)

    def remove(self, chance):
        for name in self.some_deployment(chance):
            self.server.delete("deployments", name)
            self.running.pop(name, None)
            self.rolling.discard(name)

    def sicken(self, chance):
        for name in self.some_deployment(chance):
            if self.running.get(name) == image_of(self.cluster[name]):
                self.cluster.report(name, down=1, available=chance.choice(["True", "False"]))

    def work(self, chance):
        """One child's controller takes one step."""
        if children := self.server.items("deployments") + self.server.items("jobs"):
            self.advance(chance.choice(children))

    def advance(self, child):
        name, image = child["metadata"]["name"], image_of(child)
        if child["kind"] == "Job":
            fails = ("migrate", image) in self.doomed and ("migrate", image) not in self.completed
            self.cluster.patch(
                name, {"status": child.get("status") or ending("Failed" if fails else "Complete")}
            )
            self.completed |= set() if "Failed" in str(self.cluster[name]["status"]) else {("migrate", image)}
        elif (
            self.running.get(name) != image
            and child.get("status", {}).get("observedGeneration") != child["metadata"]["generation"]
        ):
            self.running.pop(name, None)
            self.cluster.report(name, "ReplicaSetUpdated", old=1)
        elif self.running.get(name) != image and (name, image) in self.doomed:
            self.cluster.report(name, "ProgressDeadlineExceeded", old=1)
        else:
            self.running[name] = image
            self.completed.add((name, image))
            self.rolling.discard(name)
            self.cluster.report(name)

    def catch_up(self, chance):
        plural = chance.choice(PLURALS)
        self.take_events(plural, chance.randint(self.seen[plural], self.server.version))

    def take_events(self, plural, until):
        for each, how, found in self.server.events[self.seen[plural] : until]:
            if each == plural:
                self.see(found, is_gone=how == "DELETED")
        self.seen[plural] = until

    def see(self, found, is_gone=False):
        key, version = (found["kind"], found["metadata"]["name"]), int(found["metadata"]["resourceVersion"])
        if version >= self.view.get(key, (0,))[0]:
            self.view[key] = version, None if is_gone else found

    def crash(self, _):
        self.unsent = []
        for plural in PLURALS:
            self.take_events(plural, self.server.version)

    def cut(self, _):
        self.unsent = []

    def plan(self, _):
        if not self.unsent and ("Shop", "shop") in self.view:
            self.parent, objects = (
                self.view["Shop", "shop"][1],
                [each for _, each in self.view.values() if each],
            )
            plan = plan_release(self.parent, shop(**self.parent["spec"]), objects, now=NOON, kinds=[SHOP])
            self.unsent = reconcile.to_requests(plan)

    def send(self, _):
        if not self.unsent:
            return
        request = self.unsent.pop(0)
        before = self.server.objects.get(("deployments", request.name))
        if (answer := self.cluster.serve(request)).status != 200:
            self.unsent = []
            return
        self.see(after := json.loads(answer.body), is_gone=request.method == "DELETE")
        if request.method == "DELETE":
            self.require_completed(
                ["migrate", "api", *self.parent["spec"]["zones"]], f"{request.name} was deleted"
            )
            self.running.pop(request.name, None)
            self.rolling.discard(request.name)
        elif request.kind == "Deployment" and (before is None or image_of(before) != image_of(after)):
            self.judge_rollout(request.name)

    def require_completed(self, names, what):
        missing = [name for name in names if (name, self.parent["spec"]["image"]) not in self.completed]
        require(not missing, "order", f"{what} before {missing} had completed")

    def judge_rollout(self, name):
        self.require_completed(["migrate"] if name == "api" else ["migrate", "api"], f"{name} was written")
        if name != "api":
            self.rolling.add(name)
            rolling = self.rolling & set(self.parent["spec"]["zones"])
            require(len(rolling) <= self.at_once, "at_once", f"{sorted(rolling)} roll together")

    def finish(self):
        """A version that works must get through, whatever came before."""
        self.ask(image=f"good-{self.server.version}")
        for _ in range(40):
            self.crash(None)
            self.plan(None)
            if not self.unsent and self.cluster.ready["status"] == "True":
                spec = self.cluster.parent["spec"]
                wanted = dict.fromkeys(["api", *spec["zones"]], spec["image"])
                require(
                    self.running == wanted and len(self.server.items("jobs")) == 1, "truth", self.picture()
                )
                return
            while self.unsent:
                self.send(None)
            for child in self.server.items("deployments") + self.server.items("jobs"):
                self.advance(child)
        raise ViolationError(f"settles: it rests at {self.picture()}")
