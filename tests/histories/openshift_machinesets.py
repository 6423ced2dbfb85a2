"""Random histories of a pool of OpenShift MachineSets: stale views, cut plans, failures and an autoscaler."""

import json
from datetime import timedelta
from random import Random

import reconcile
from reconcile import rollout
from reconcile.testing import NOON, openshift_machine_set
from tests.helpers import merged
from tests.histories.watcher import played
from tests.openshift_machineset.openshift import (
    ASIDE,
    LABEL,
    OpenShift,
    is_leaving,
    members,
    name_of,
    owned,
    serving,
    surplus_of,
    value_of,
)

PLURALS = ("machinesets", "machines", "nodes")
RECORD = "reconcile-rollouts/record"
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
    "retry": 0.5,
    "rest": 1,
}


class ViolationError(Exception):
    pass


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
        self.policy, self.least = chance.choice(["Random", "Oldest", "Newest"]), chance.choice([0, 0, 1, 9])
        self.title = f"MachineSets {self.sizes}, {self.surge}/{self.unavailable}, {self.policy} goes first"
        names = chance.choices(list(STEPS), list(STEPS.values()), k=chance.randint(100, 400))
        self.script = [(name, chance.getrandbits(32)) for name in ["release", *names]]
        self.openshift, self.view = OpenShift(self.server), {}
        # Whether a Node has failed since the view last had them all. No plan can know of that.
        self.misses_failure = False
        # The serving machines that were taken out since the last release or retry.
        self.taken = 0

    def run(self, script=None, trace=None):
        for zone, size in self.sizes.items():
            patch = {"metadata": {"annotations": {"reconcile-rollouts/pool": "workers"}}, "status": None}
            patch["spec"] = {"deletePolicy": self.policy}
            built = openshift_machine_set(
                zone, replicas=size, surge=self.surge, unavailable=self.unavailable, patch=patch
            )
            self.server.create("machinesets", built)
        return played(self, script, trace, begin=self.settle)

    def picture(self):
        return " ".join(
            name_of(each) + "x" * is_leaving(each) + "~" * (LABEL not in each["metadata"]["labels"])
            for each in self.server.items("machines")
        )

    def sync_set(self, chance):
        self.openshift.sync_set(chance.choice(self.server.items("machinesets")))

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
        self.server.patch(
            "machinesets", {"spec": {"replicas": chance.randint(0, 5)}}, chance.choice(list(self.sizes))
        )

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
            require(before["spec"] == after["spec"], "writes: a set's spec changed")
            return
        machines, nodes = self.server.items("machines"), self.server.items("nodes")
        owner = self.server.objects["machinesets"][before["metadata"]["ownerReferences"][0]["name"]]
        own, was_aside = owned(owner, machines), ASIDE in before["metadata"].get("annotations", {})
        if was_aside and not is_leaving(after):
            self.check_rejoining(owner)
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
                require(
                    len(serving(own, nodes)) >= owner["spec"]["replicas"] - self.unavailable, "floor: broken"
                )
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
        """With a good template, and broken Nodes given up, every machine is replaced."""
        self.set_template("last")
        self.server.now += timedelta(minutes=11)
        self.settle()
        machines = self.server.items("machines")
        require(
            all(value_of(each)["instanceType"] == "last" for each in machines), "ends: old machines remain"
        )
        for owner in self.server.items("machinesets"):
            require(len(members(owner, machines)) == len(owned(owner, machines)), "ends: some remain aside")
        require(not any(plan.actions or plan.waiting for plan in self.plans()), "ends: a plan is not empty")

    def autoscale(self, chance):
        self.openshift.autoscale(chance.choice(self.server.items("machinesets")), self.least)

    def retry(self, chance):
        owner = chance.choice(self.server.items("machinesets"))
        machines = owned(owner, self.server.items("machines"))
        if machines and (requests := reconcile.to_requests(rollout.retry(owner, machines))):
            self.taken = 0
            self.send(requests)

    def rest(self, _):
        """Everybody acts for as long as anything happens."""
        version = None
        while version != (version := self.server.version):
            self.settle()
            for owner in self.server.items("machinesets"):
                self.openshift.autoscale(owner, self.least)

    def check_rejoining(self, owner):
        machines = self.server.items("machines")
        lost = serving(surplus_of(owner, machines), self.server.items("nodes"))
        require(not lost, "rejoin: the controller will delete a healthy machine")
