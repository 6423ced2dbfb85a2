"""Random histories of canaries and blue-green: also answers, controls, edits, sickness and deletions."""

import random
from contextlib import contextmanager, suppress
from functools import partial

from attrs import evolve

import reconcile
from reconcile import InvalidInput, Policy, rollout, waits
from reconcile.applying import execute, patch
from reconcile.model import kinds
from reconcile.testing import deployment
from reconcile.testing.builders import service
from reconcile.wire.requests import addressed_requests
from tests.exhaustive.world import version_of
from tests.helpers import merged
from tests.histories.cluster import Cluster, is_broken, is_ready
from tests.histories.history import LIMITS, STEPS, History, size_from
from tests.histories.watcher import Watcher, require
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed, through_gateway
from tests.progressive.rules import Traffic, broken_rule
from tests.progressive.stored import is_in_place, is_unreadable, record_of, revision_of, stored, strategy_in

SERVICES = "main", "side"
TIMED = {"pause": {"duration": 30}}


def strategy_from(chance, mode):
    if mode is blue_green:
        fields = {
            "previewReplicaCount": 1,
            "prePromotionAnalysis": ANALYSIS,
            "postPromotionAnalysis": ANALYSIS,
        }
        fields |= {"autoPromotionEnabled": False, "autoPromotionSeconds": 30, "abortScaleDownDelaySeconds": 5}
        return blue_green(**{name: value for name, value in fields.items() if chance.random() < 0.4})
    steps = [1, 10, 25, 50, 90, 100, "pause", "pause", "analysis", TIMED]
    if mode in (routed, through_gateway):
        steps += [{"setCanaryScale": {"replicas": 2}}, {"setCanaryScale": {"matchTrafficWeight": True}}]
    return mode(*chance.choices(steps, k=chance.randint(0, 5)), canaryService="side", analysis=ANALYSIS)


def objects_of(cluster):
    return {
        each.name: each
        for each in cluster.server.objects.values()
        if each.kind in (kinds.REPLICA_SET, kinds.SERVICE)
    }


class ProgressiveWatcher(Watcher):
    @contextmanager
    def judging(self, cluster, request):
        is_a_guard = request.body.keys() == {"metadata"} and "annotations" not in request.body["metadata"]
        if request.kind == "Deployment" or is_a_guard:
            yield
            return
        workload, before, secured = cluster.workload, objects_of(cluster), self._secured(cluster)
        traffic = Traffic(before)
        follows_pods = is_in_place(workload) and not (traffic.pin or traffic.weighted)
        yield
        # Without a strategy it is a plain Deployment, which the floor alone holds.
        if strategy_in(workload) or not follows_pods:
            broken = broken_rule(workload, before, objects_of(cluster), now=cluster.now)
            require(not broken, *(broken or ": ").split(": ", 1))
        if follows_pods and not stored(workload, "outstanding").get("weighted"):
            grown = [each for each in cluster.sets if each.size > getattr(before.get(each.name), "size", 0)]
            self.judge_sizes(cluster, grown, secured)

    def _judge_growth(self, cluster, owner):
        pass

    def judge_rest(self, cluster, plan):
        workload, objects = cluster.workload, objects_of(cluster)
        replicas, traffic, newest = (
            workload.spec.replicas,
            Traffic(objects),
            max(cluster.sets, key=revision_of),
        )
        record, is_done = record_of(newest), rollout.status(workload).state == "done"
        wanted = objects.get(record.get("stable"), newest) if record.get("aborted") else newest
        require(version_of(newest) == version_of(workload), "settles", "the template has no set")
        require(is_done or plan.waiting, "status", "it is not done, and waits for nothing")
        require(
            not is_done or traffic.served(replicas) == replicas, "status", "it is done, and serves too little"
        )
        require(not (is_done and record.get("aborted")), "status", "it is done, and aborted")
        if is_broken(wanted) or version_of(wanted) in cluster.sick or is_cornered(cluster, plan):
            return
        active = [each for each in cluster.sets if each.size]
        ready = sum(map(is_ready, cluster.live(wanted)))
        require(active == [wanted] and ready == replicas, "settles", f"it rests at {active}: {plan}")
        require(traffic.weighted is None, "settles", "a weight is left")
        fields = next(iter(strategy_in(workload).values()), {})
        for name in SERVICES:
            pinned = wanted.metadata.labels["pod-template-hash"] if name in fields.values() else None
            selected = objects[name].spec.selector.get("pod-template-hash")
            require(selected == pinned, "settles", f"{name} selects another")


def is_cornered(cluster, plan):
    """Beside a sick stable set, no way may lead to the next step that does not serve less. A plan says so."""
    newest = max(cluster.sets, key=revision_of)
    stable = objects_of(cluster).get(record_of(newest).get("stable"))
    is_sick = stable and (is_broken(stable) or version_of(stable) in cluster.sick)
    is_blocked = any(isinstance(wait, waits.TrafficBlocked) for wait in plan.waiting)
    return is_sick and is_blocked and not record_of(newest).get("done")


class ProgressiveHistory(History):
    steps = STEPS | {
        "round": 40,
        "answer": 14,
        "control": 3,
        "edit": 1.5,
        "unpin": 0.5,
        "wait": 2,
        "release": 2,
        "sicken": 0.5,
        "delete": 0.5,
        "service": 1,
        "typo": 0.3,
    }

    modes = canary, routed, blue_green

    def set_up(self, chance):
        (surge, unavailable), self.mode = chance.choice(LIMITS), chance.choice(self.modes)
        fields = declaring(strategy_from(chance, self.mode)) | {
            "spec": {"revisionHistoryLimit": chance.randint(0, 3)}
        }
        workload = deployment(
            image="v0", replicas=size_from(chance), surge=surge, unavailable=unavailable, patch=fields
        )
        policy = Policy(auto_rollback=chance.random() < 0.3, count_terminating=chance.random() < 0.3)
        self.gates = []
        return self.cluster_of([workload, service("main"), service("side")], policy)

    def cluster_of(self, objects, policy):
        return Cluster(objects, policy, ProgressiveWatcher())

    def picture(self):
        cluster = self.cluster
        notes = [
            f"{version_of(each)} {name} {value}"
            for each in cluster.sets
            for name, value in (("record", record_of(each)), ("traffic", stored(each, "traffic")))
            if value
        ]
        selected = sorted(
            version_of(objects_of(cluster)[name]) for name in Traffic(objects_of(cluster)).selected
        )
        return "\n          ".join([f"{super().picture()} | main selects {selected}", *notes])

    def finish(self):
        """Mend the configuration, but no pod. Then a healthy release must complete."""
        cluster = self.cluster
        cluster.change({"spec": {"replicas": cluster.workload.spec.replicas or 2, "paused": False}})
        if is_unreadable(cluster.workload):
            self.edit(0)
        for name in sorted(set(SERVICES) - objects_of(cluster).keys()):
            self._make_service(name)
        cluster.watcher.judge_rest(cluster, self.come_to_rest())
        cluster.policy = evolve(cluster.policy, auto_rollback=False)
        self._set_version("last")
        if is_cornered(cluster, plan := self.come_to_rest()):
            self._send(rollout.promote, full=True)
            plan = self.come_to_rest()
        require(not plan.waiting, "settles", f"a healthy release waits: {plan}")
        cluster.watcher.judge_rest(cluster, plan)

    def nudge(self, plan):
        awaited = [wait.id for wait in plan.waiting if isinstance(wait, waits.AtGate)]
        for gate in awaited:
            self._send(rollout.answer, gate)
        if not awaited and plan.wake_at:
            self.cluster.now = plan.wake_at
        return bool(awaited or plan.wake_at)

    def round(self, number):
        plan = super().round(number)
        self.gates += [gate.id for gate in plan.gates if gate.id not in self.gates]
        return plan

    def answer(self, number):
        """Often late, or for the second time."""
        if self.gates:
            self._send(rollout.answer, self.gates[-1 - number % 3 % len(self.gates)], passed=number % 11 > 0)

    def control(self, number):
        controls = [
            rollout.promote,
            partial(rollout.promote, full=True),
            rollout.abort,
            rollout.retry,
            rollout.retry,
        ]
        with suppress(InvalidInput):  # It may not apply.
            self._send(controls[number % 5])

    def edit(self, number):
        chance = random.Random(number)
        mode = chance.choice([self.mode, self.mode, self.mode, *self.modes, None])
        self.cluster.change(declaring(strategy := mode and strategy_from(chance, mode)))
        self.title += f", then {strategy}"

    def unpin(self, number):
        if found := objects_of(self.cluster).get(SERVICES[number % 2]):
            patch(self.cluster.server, found, {"spec": {"selector": {"pod-template-hash": None}}})

    def typo(self, _):
        # With no set there is nothing to protect, and planning raises.
        if self.cluster.sets:
            self.cluster.change(declaring(canary(101)))

    def sicken(self, number):
        """The set with the most pods loses some or all, for good."""
        if owner := max(self.cluster.sets, key=lambda each: each.available, default=None):
            self.cluster.sicken(owner, [None, 1, 3][number % 3])

    def delete(self, number):
        if (sets := self.cluster.sets) and not is_unreadable(self.cluster.workload):
            self.cluster.delete(sets[number % len(sets)])

    def service(self, number):
        """One is deleted, and may be made again from its manifest."""
        if found := objects_of(self.cluster).get(name := SERVICES[number % 2]):
            self.cluster.delete(found)
        if number % 3:
            self._make_service(name)

    def _make_service(self, name):
        manifest = merged(service(name), {"metadata": {"uid": f"{name}-{self.cluster.server.version}"}})
        self.cluster.server.put(*reconcile.load(manifest).related)

    def _send(self, control, *arguments, **options):
        """As another program would, which reads the server and tells the controller nothing."""
        cluster = self.cluster
        plan = control(cluster.workload, cluster.sets, *arguments, **options)
        for target, request in addressed_requests(plan):
            execute(cluster.server, target, request, cluster.now)
