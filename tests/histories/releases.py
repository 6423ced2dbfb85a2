"""Random histories of a release, with cut plans, lagging caches, failing children and a lost record.

Each write is judged by what the children really run, and not by what the planner could see.
"""

import json
from random import Random

from attrs import evolve

import reconcile
from reconcile.releases import plan_release
from tests.histories.watcher import ViolationError, played, require
from tests.releases.cluster import SHOP, Cluster, ending, image_of, shop
from tests.simulation.builders import containers

STEPS = {"plan": 30, "send": 50, "catch_up": 40, "work": 40, "release": 3, "resize": 1, "rezone": 1}
STEPS |= {"cut": 3, "crash": 1, "edit": 0.5, "remove": 0.5, "sicken": 1}
STEPS |= {"tick": 12, "lose_record": 0.5, "restore_parent": 0.3}
SOAK = 60
PLURALS = "shops", "configmaps", "jobs", "deployments"


def stages_of(parent):
    migrate, api, workers = shop(**parent["spec"])
    return [migrate, evolve(api, gate={"pause": {"duration": SOAK}}), workers]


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
        # The image that the release last gave each Deployment, and since when the API has run its own.
        self.given = {}
        self.soaking_since = None
        # The images that have reached every child, and those whose Job the record must still have.
        self.trusted = set()
        self.remembered = set()
        self.has_lost_record = False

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

    def tick(self, chance):
        self.cluster.wait(chance.choice([5, 30, SOAK]))

    def lose_record(self, _):
        self.cluster.annotate(release=None)
        self.remembered.clear()
        self.has_lost_record = True

    def restore_parent(self, _):
        self.cluster.restore_parent()
        self.remembered.clear()
        self.has_lost_record = True
        self.unsent = []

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
            if not (fails or child.get("status")) and child["metadata"].get("ownerReferences"):
                self.remembered.add(image)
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
            if name == "api" and image == self.given["api"]:
                self.soaking_since = self.soaking_since or self.cluster.now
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
        if not self.unsent and self.view.get(("Shop", "shop"), (0, None))[1]:
            self.parent, objects = (
                self.view["Shop", "shop"][1],
                [each for _, each in self.view.values() if each],
            )
            plan = plan_release(
                self.parent, stages_of(self.parent), objects, now=self.cluster.now, kinds=[SHOP]
            )
            self.unsent = reconcile.to_requests(plan)

    def send(self, _):
        if not self.unsent:
            return
        request = self.unsent.pop(0)
        if (answer := self.cluster.serve(request)).status != 200:
            self.unsent = []
            return
        self.see(after := json.loads(answer.body), is_gone=request.method == "DELETE")
        if request.method == "DELETE":
            self.judge_delete(request.name, after)
        elif request.kind == "Job" and "spec" in request.body:
            self.judge_job(after)
        elif "template" in request.body.get("spec", {}) and self.given.get(request.name) != image_of(after):
            self.judge_rollout(request.name, image_of(after))

    def judge_delete(self, name, gone):
        if gone["kind"] != "Job" or gone.get("status"):  # A Job that has no pod yet may be stopped.
            self.require_completed(["migrate", "api", *self.parent["spec"]["zones"]], f"{name} was deleted")
        self.running.pop(name, None)
        self.given.pop(name, None)
        self.rolling.discard(name)

    def judge_job(self, job):
        unfinished = [image_of(each) for each in self.server.items("jobs") if not each.get("status")]
        require(len(unfinished) == 1, "jobs", f"{unfinished} run together")
        require(image_of(job) not in self.remembered, "jobs", f"{image_of(job)} runs again")

    def require_completed(self, names, what):
        missing = [name for name in names if (name, self.parent["spec"]["image"]) not in self.completed]
        require(not missing, "order", f"{what} before {missing} had completed")

    def judge_rollout(self, name, image):
        self.require_completed(["migrate"] if name == "api" else ["migrate", "api"], f"{name} was written")
        self.given[name] = image
        if name == "api":
            self.soaking_since = None
        else:
            has_soaked = (
                self.soaking_since and (self.cluster.now - self.soaking_since).total_seconds() >= SOAK
            )
            # With no record, and no zone left to protect, it is a first release.
            protected = {self.running.get(each) for each in self.parent["spec"]["zones"]} - {None, image}
            is_first = not self.trusted or (self.has_lost_record and not protected)
            needs_no_soak = is_first or image in self.trusted
            require(has_soaked or needs_no_soak, "soak", f"{name} got {image} too soon")
            self.rolling.add(name)
            rolling = self.rolling & set(self.parent["spec"]["zones"])
            require(len(rolling) <= self.at_once, "at_once", f"{sorted(rolling)} roll together")
        if all(self.given.get(each) == image for each in ["api", *self.parent["spec"]["zones"]]):
            self.trusted.add(image)

    def finish(self):
        """A version that works must get through, whatever came before."""
        self.ask(image=f"good-{self.server.version}")
        for _ in range(40):
            self.crash(None)
            self.cluster.wait(SOAK // 2)
            self.plan(None)
            if not self.unsent and self.cluster.ready["status"] == "True":
                spec = self.cluster.parent["spec"]
                wanted = dict.fromkeys(["api", *spec["zones"]], spec["image"])
                # What had left the stages when the parent was restored has no owner any more.
                owned = [
                    each for each in self.server.objects.values() if each["metadata"].get("ownerReferences")
                ]
                is_running = wanted.items() <= self.running.items()
                require(is_running and len(owned) == len(wanted) + 2, "truth", self.picture())
                return
            while self.unsent:
                self.send(None)
            for child in self.server.items("deployments") + self.server.items("jobs"):
                self.advance(child)
        raise ViolationError(f"settles: it rests at {self.picture()}")
