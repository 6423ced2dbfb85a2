"""Random histories of a pool of OpenShift MachineSets: stale views, cut plans, failures and an autoscaler.

They are judged by the machines that serve. A zone *needs* as many as it began with, until a person scales it
down or its load falls. Nothing that the autoscaler does because of a rollout changes that.
"""

import json
from datetime import timedelta
from random import Random

import reconcile
from reconcile import rollout
from reconcile.testing import NOON, openshift_machine_set
from tests.helpers import annotated, merged
from tests.histories.watcher import ViolationError, played
from tests.openshift_machineset.autoscaler import Autoscaler, autoscaled
from tests.openshift_machineset.openshift import (
    ASIDE,
    KEEP,
    LABEL,
    OpenShift,
    annotations_of,
    is_leaving,
    is_tainted,
    members,
    name_of,
    owned,
    ready,
    serving,
    surplus_of,
    value_of,
)

PLURALS = ("machinesets", "machines", "nodes")
RECORD, PAUSE = "reconcile-rollouts/record", "reconcile-rollouts/paused"
STEPS = {
    "plan": 30,
    "sync_set": 20,
    "sync_machine": 30,
    "catch_up": 12,
    "release": 2,
    "scale": 2,
    "fail": 1,
    "wait": 2,
    "autoscale": 8,
    "lose_load": 1,
    "fail_drain": 0.5,
    "pause": 0.5,
    "resume": 1,
    "pin": 0.5,
    "wipe": 0.2,
    "retry": 0.5,
    "rest": 1,
}


def require(holds, rule):
    if not holds:
        raise ViolationError(rule)


class Server:
    def __init__(self):
        self.objects, self.version, self.now = {plural: {} for plural in PLURALS}, 0, NOON

    def items(self, plural):
        return list(self.objects[plural].values())

    def create(self, plural, body):
        metadata = {"uid": f"uid-{self.version}", "generation": 1, "creationTimestamp": f"{self.now:%FT%TZ}"}
        self._put(plural, merged(body, {"metadata": metadata}))

    def patch(self, plural, body, name, subresource=None):
        before = self.objects[plural][name]
        after = merged(before, body)
        if is_leaving(after) and not after["metadata"].get("finalizers"):
            del self.objects[plural][name]
        elif after != before:
            generation = before["metadata"]["generation"] + (after.get("spec") != before.get("spec"))
            self._put(plural, merged(after, {"metadata": {"generation": generation}}))

    def delete(self, plural, name):
        if not is_leaving(self.objects[plural][name]):
            self.patch(plural, {"metadata": {"deletionTimestamp": f"{self.now:%FT%TZ}"}}, name)

    def _put(self, plural, found):
        self.version += 1
        self.objects[plural][name_of(found)] = merged(
            found, {"metadata": {"resourceVersion": str(self.version)}}
        )


class OpenShiftMachineSetHistory:
    def __init__(self, seed):
        chance = Random(seed)
        self.cluster, self.server = self, Server()
        self.surge, self.unavailable = chance.choice([(1, 0), (1, 0), (0, 1), (1, 1), (2, 0), (2, 1), (0, 2)])
        self.sizes = {zone: chance.randint(1, 4) for zone in "abc"[: chance.randint(1, 3)]}
        self.policy = chance.choice(["Random", "Oldest", "Newest"])
        # The autoscaler's minimum, or None if there is no autoscaler.
        self.least = chance.choice([0, 0, 1, 9, None])
        self.title = f"MachineSets {self.sizes}, {self.surge}/{self.unavailable}, {self.policy} goes first"
        self.title += f", a minimum of {self.least}"
        names = chance.choices(list(STEPS), list(STEPS.values()), k=chance.randint(100, 400))
        self.script = [(name, chance.getrandbits(32)) for name in ["release", *names]]
        self.openshift, self.view = OpenShift(self.server), {}
        self.autoscaler = Autoscaler(self.server)
        self.pinned = set()
        # Whether a Node has failed or been tainted since the view last had them all. No plan can know that.
        self.misses_failure = False
        # The serving machines that were taken out since the last release or retry.
        self.taken = 0

    def run(self, script=None, trace=None):
        return played(self, script, trace, self.begin)

    def begin(self):
        self.needs = dict(self.sizes)
        for zone, size in self.sizes.items():
            patch = {"metadata": {"annotations": {"reconcile-rollouts/pool": "workers"}}, "status": None}
            patch["spec"] = {"deletePolicy": self.policy}
            if self.least is not None:
                patch = merged(patch, autoscaled(self.least)) | {"status": None}
            built = openshift_machine_set(
                zone, replicas=size, surge=self.surge, unavailable=self.unavailable, patch=patch
            )
            self.server.create("machinesets", built)
        self.settle()

    def picture(self):
        tainted = {name_of(each) for each in self.server.items("nodes") if is_tainted(each)}
        machines = [
            f"{name_of(each)}:{value_of(each)['instanceType']}"
            + "x" * is_leaving(each)
            + "~" * (LABEL not in each["metadata"]["labels"])
            + "!" * (name_of(each) in tainted)
            for each in self.server.items("machines")
        ]
        sizes = [each["spec"]["replicas"] for each in self.server.items("machinesets")]
        return " ".join([str(sizes), *machines])

    def some_set(self, chance):
        return chance.choice(self.server.items("machinesets"))

    def set_of(self, zone):
        return self.server.objects["machinesets"][zone]

    def serving_in(self, owner):
        return serving(owned(owner, self.server.items("machines")), self.server.items("nodes"))

    def sync_set(self, chance):
        self.openshift.sync_set(self.some_set(chance))

    def sync_machine(self, chance):
        machines = self.server.items("machines")
        for machine in chance.sample(machines, min(3, len(machines))):
            self.openshift.sync_machine(machine, self.server.now)

    def catch_up(self, chance):
        for plural in chance.sample(PLURALS, chance.choice([1, 3])):
            self.view[plural] = self.server.items(plural)
            self.misses_failure &= plural != "nodes"

    def release(self, chance):
        self.set_template(
            chance.choice(["m5.large", "m5.large", "m6", "bad", "sold-out"]),
            "x" if chance.random() < 0.1 else None,
        )

    def set_template(self, instance, misspelt=None):
        spec = {"providerSpec": {"value": {"instanceType": instance, "misspelt": misspelt}}}
        self.taken = 0
        for zone in self.sizes:
            self.server.patch("machinesets", {"spec": {"template": {"spec": spec}}}, zone)

    def scale(self, chance):
        zone, size = name_of(self.some_set(chance)), chance.randint(0, 5)
        self.server.patch("machinesets", {"spec": {"replicas": size}}, zone)
        # OpenShift may keep what does not serve, and an autoscaler in mid-removal takes one more.
        owner = self.set_of(zone)
        counted = members(owner, self.server.items("machines"))
        useless = len(counted) - len(serving(counted, self.server.items("nodes")))
        self.needs[zone] = min(self.needs[zone], size - useless - (not self.autoscaler.is_idle(owner)))

    def pause(self, chance):
        self.server.patch("machinesets", annotated({PAUSE: "true"}), name_of(self.some_set(chance)))

    def resume(self, _):
        for zone in self.sizes:
            self.server.patch("machinesets", annotated({PAUSE: None}), zone)

    def pin(self, chance):
        """An owner protects a Node whose protection is nobody else's business just now."""
        untouched = [each for each in self.server.items("machines") if not annotations_of(each["spec"])]
        if candidates := ready(untouched, self.server.items("nodes")):
            name = name_of(chance.choice(candidates))
            self.server.patch("nodes", annotated({KEEP: "true"}), name)
            self.pinned.add(name)
            self.see_all()

    def wipe(self, chance):
        """Only what is aside can be known again, so the rest of what was owed is given up."""
        owner = self.some_set(chance)
        self.server.patch("machinesets", annotated({RECORD: None}), name_of(owner))
        self.needs[name_of(owner)] = min(self.needs[name_of(owner)], len(self.serving_in(owner)))
        self.taken = 0
        self.see_all()

    def fail(self, chance):
        if nodes := self.server.items("nodes"):
            lost = {"type": "Ready", "status": "Unknown", "lastTransitionTime": f"{self.server.now:%FT%TZ}"}
            self.server.patch("nodes", {"status": {"conditions": [lost]}}, name_of(chance.choice(nodes)))
            self.misses_failure = True

    def wait(self, chance):
        self.server.now += timedelta(minutes=chance.choice([1, 11, 31]))

    def plan(self, chance):
        if chance.random() < 0.4:
            self.see_all()
        requests = reconcile.to_requests(chance.choice(self.plans()))
        self.send(requests[: chance.randint(0, len(requests))] if chance.random() < 0.2 else requests)

    def see_all(self):
        self.view, self.misses_failure = {plural: self.server.items(plural) for plural in PLURALS}, False

    def plans(self):
        return list(reconcile.plan_all(reconcile.load(self.view.values()), now=self.server.now))

    def send(self, requests):
        self.deleted = set()
        for request in requests:
            plural, body = f"{request.kind.lower()}s", request.body
            stored = self.server.objects[plural].get(request.name)
            expects = body["preconditions" if request.method == "DELETE" else "metadata"]
            if not stored or any(
                expects[key] != stored["metadata"][key] for key in ("uid", "resourceVersion")
            ):
                return
            if request.method == "DELETE":
                require(plural == "machines", "writes: only machines are deleted")
                self.server.delete(plural, request.name)
            else:
                self.server.patch(plural, body, request.name)
            if (after := self.server.objects[plural][request.name]) is not stored:
                self.check(plural, stored, after)

    def check(self, plural, before, after):
        if plural == "machinesets":
            self.check_size(before, after)
            return
        machines, nodes = self.server.items("machines"), self.server.items("nodes")
        owner = self.set_of(before["metadata"]["ownerReferences"][0]["name"])
        own, was_aside = owned(owner, machines), ASIDE in annotations_of(before)
        if before["metadata"]["labels"] == after["metadata"]["labels"] and not is_leaving(after):
            require(value_of(before) == value_of(after), "writes: more than a protection changed")
            return
        if was_aside and not is_leaving(after):
            self.check_rejoining(owner)
            return
        if was_aside and name_of(before) in map(name_of, filter(is_tainted, self.view["nodes"])):
            return
        record = json.loads(owner["metadata"]["annotations"][RECORD])
        require(was_aside or name_of(before) in record["outdated"], "listed: another machine was touched")
        if is_leaving(after):
            # The fence leaves broken machines out, so a view can miss that they are going.
            in_view = self.view["machines"]
            whole = serving(in_view, self.view["nodes"])
            unfenced = {
                name_of(each) for each in in_view if not is_leaving(each) and each not in whole
            } - self.deleted
            self.deleted.add(name_of(after))
            leaving = [
                each for each in own if is_leaving(each) and (each is after or name_of(each) not in unfenced)
            ]
            require(len(leaving) <= self.surge + self.unavailable, "leaving: too many at once")
            if serving([before], nodes) and not self.misses_failure:
                needed = max(owner["spec"]["replicas"], self.needs[name_of(owner)])
                require(len(serving(own, nodes)) >= needed - self.unavailable, "floor: broken")
        else:
            require(len(self.aside(owner)) <= self.surge, "surge: too many aside")
        if not was_aside and serving([before], nodes):
            others = [each for each in self.server.items("machinesets") if each is not owner]
            # A machine that gives way to one that rejoins costs nothing.
            returning = [value_of(each)["instanceType"] for each in self.aside(owner) if each is not after]
            if value_of(owner)["instanceType"] in returning:
                return
            require(not any(map(self.aside, others)), "pool: two zones at once")
            self.taken += value_of(owner)["instanceType"] in ("bad", "sold-out")
            require(
                self.taken <= self.surge + self.unavailable, "cost: a bad template takes too many machines"
            )

    def check_size(self, before, after):
        resized = merged(before, {"spec": {"replicas": after["spec"]["replicas"]}})
        require(resized["spec"] == after["spec"], "writes: a set's spec changed")
        if before["spec"] != after["spec"]:
            require(self.least is not None, "size: a person's was changed")
            require(before["spec"]["replicas"] < after["spec"]["replicas"] <= 9, "size: not given back")

    def aside(self, owner):
        own = owned(owner, self.server.items("machines"))
        return [each for each in own if LABEL not in each["metadata"]["labels"] and not is_leaving(each)]

    def settle(self):
        version = None
        while version != (version := self.server.version):
            require(version < 20_000, "ends: the rollout is endless")
            self.openshift.sync(self.server.now)
            self.openshift.sync(self.server.now)
            self.see_all()
            for plan in self.plans():
                self.send(reconcile.to_requests(plan))

    def finish(self):
        """With a good template, and broken Nodes given up, every machine is replaced and nothing is left."""
        self.resume(None)
        self.set_template("last")
        self.server.now += timedelta(minutes=11)
        self.rest(None)
        machines, nodes = self.server.items("machines"), self.server.items("nodes")
        require(
            all(value_of(each)["instanceType"] == "last" for each in machines), "ends: old machines remain"
        )
        for owner in self.server.items("machinesets"):
            require(len(members(owner, machines)) == len(owned(owner, machines)), "ends: some remain aside")
            require(len(self.serving_in(owner)) >= self.needs[name_of(owner)], "ends: too few serve")
        require(not any(plan.actions or plan.waiting for plan in self.plans()), "ends: a plan is not empty")
        self.check_protection(machines, nodes)

    def check_protection(self, machines, nodes):
        require(not any(annotations_of(each["spec"]) for each in machines), "protection: left on a Machine")
        protected = {name_of(each) for each in nodes if annotations_of(each).get(KEEP) == "true"}
        require(protected == self.pinned & set(map(name_of, nodes)), "protection: not as its owner had it")

    def autoscale(self, chance):
        self.autoscale_set(name_of(self.some_set(chance)))

    def autoscale_set(self, zone):
        if zone in self.autoscaler.draining:
            self.let_minutes_pass()
        if not self.autoscaler.is_idle(self.set_of(zone)):
            self.autoscaler.go_on(self.set_of(zone))
            return
        self.autoscaler.remove_failed(self.set_of(zone))
        if self.empty_in(zone):
            self.let_minutes_pass()
        if empty := self.empty_in(zone):
            self.taint(self.set_of(zone), empty[-1])

    def empty_in(self, zone):
        """The newest Nodes are empty. Pods stay on a machine that is being deleted until it has gone."""
        owner, nodes = self.set_of(zone), self.server.objects["nodes"]
        own = owned(owner, self.server.items("machines"))
        usable = [each for each in own if name_of(each) in nodes and not is_tainted(nodes[name_of(each)])]
        return [each for each in self.autoscaler.unprotected(owner) if each in usable[self.sizes[zone] :]]

    def let_minutes_pass(self):
        """A Node must be unneeded for a while, and a drain takes time. Plans and OpenShift are quicker."""
        for _ in range(2):
            self.see_all()
            for plan in self.plans():
                self.send(reconcile.to_requests(plan))
            for machine in ready(self.server.items("machines"), self.server.items("nodes")):
                self.openshift.sync_machine(machine, self.server.now)

    def lose_load(self, chance):
        owner = self.some_set(chance)
        if candidates := self.autoscaler.unprotected(owner):
            self.needs[name_of(owner)] -= 1
            self.taint(owner, chance.choice(candidates))

    def taint(self, owner, machine):
        self.autoscaler.taint(owner, machine)
        self.misses_failure = True

    def fail_drain(self, chance):
        self.autoscaler.give_up(self.some_set(chance))

    def retry(self, chance):
        owner = self.some_set(chance)
        machines = owned(owner, self.server.items("machines"))
        if machines and (requests := reconcile.to_requests(rollout.retry(owner, machines))):
            self.taken = 0
            self.send(requests)

    def rest(self, _):
        """Everybody acts for as long as anything happens."""
        version = None
        while version != (version := self.server.version) or self.autoscaler.marked:
            self.settle()
            for zone in self.sizes:
                self.autoscale_set(zone)
                self.delete_leftovers(zone)

    def delete_leftovers(self, zone):
        """The controller may take a failed member in place of the marked one. An admin then deletes that."""
        owner, machines = self.set_of(zone), self.server.items("machines")
        if self.autoscaler.is_idle(owner) and not surplus_of(owner, machines):
            tainted = {name_of(each) for each in self.server.items("nodes") if is_tainted(each)}
            for machine in [each for each in owned(owner, machines) if name_of(each) in tainted]:
                self.server.delete("machines", name_of(machine))

    def check_rejoining(self, owner):
        machines = self.server.items("machines")
        lost = serving(surplus_of(owner, machines), self.server.items("nodes"))
        require(not lost, "rejoin: the controller will delete a healthy machine")
