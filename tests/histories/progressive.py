"""Random histories of canaries and blue-green: also answers, controls, edited steps and lost selectors."""

import random
from contextlib import contextmanager, suppress
from functools import partial

from reconcile import InvalidInput, Policy, rollout, waits
from reconcile.applying import execute, patch
from reconcile.model import kinds
from reconcile.testing import deployment
from reconcile.wire.requests import addressed_requests
from tests.exhaustive.world import version_of
from tests.histories.cluster import Cluster, is_broken, is_ready
from tests.histories.history import LIMITS, STEPS, History, size_from
from tests.histories.watcher import Watcher, require
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed, service
from tests.progressive.rules import (
    broken_rule,
    holds_traffic,
    is_in_place,
    record_of,
    revision_of,
    stored,
    strategy_in,
)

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
    if mode is routed:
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
        if request.kind == "Deployment" or (
            request.body.keys() == {"metadata"} and "annotations" not in request.body["metadata"]
        ):
            yield
            return
        before, secured = objects_of(cluster), self._secured(cluster)
        yield
        broken = broken_rule(
            cluster.workload, before, objects_of(cluster), now=cluster.now, unseen=cluster.unseen_losses
        )
        require(not broken, *(broken or ": ").split(": ", 1))
        if is_in_place(cluster.workload) and not any(holds_traffic(each) for each in before.values()):
            grown = [each for each in cluster.sets if each.size > getattr(before.get(each.name), "size", 0)]
            self.judge_sizes(cluster, grown, secured)

    def _judge_growth(self, cluster, owner):
        pass

    def judge_rest(self, cluster, plan):
        workload, active = cluster.workload, [each for each in cluster.sets if each.size]
        newest = max(cluster.sets, key=revision_of)
        record = record_of(newest)
        wanted = objects_of(cluster).get(record.get("stable"), newest) if record.get("aborted") else newest
        if is_broken(wanted) or not workload.spec.replicas:
            return
        require(version_of(newest) == version_of(workload), "settles", "the template has no set")
        require(
            active == [wanted] and sum(map(is_ready, cluster.live(wanted))) == workload.spec.replicas,
            "settles",
            f"it rests at {active}: {plan}",
        )
        require(
            not any(stored(each, "traffic").get("weight") for each in cluster.sets),
            "settles",
            "a weight is left",
        )
        fields = next(iter(strategy_in(workload).values()), {})
        for name in ("main", "side"):
            pinned = wanted.metadata.labels["pod-template-hash"] if name in fields.values() else None
            require(
                objects_of(cluster)[name].spec.selector.get("pod-template-hash") == pinned,
                "settles",
                f"{name} selects another",
            )


class ProgressiveHistory(History):
    steps = STEPS | {
        "round": 40,
        "answer": 14,
        "control": 3,
        "edit": 1.5,
        "unpin": 0.5,
        "wait": 2,
        "release": 2,
    }

    def set_up(self, chance):
        (surge, unavailable), self.mode = chance.choice(LIMITS), chance.choice([canary, routed, blue_green])
        fields = declaring(strategy_from(chance, self.mode)) | {
            "spec": {"revisionHistoryLimit": chance.randint(0, 3)}
        }
        workload = deployment(
            image="v0", replicas=size_from(chance), surge=surge, unavailable=unavailable, patch=fields
        )
        policy = Policy(auto_rollback=chance.random() < 0.3, count_terminating=chance.random() < 0.3)
        self.gates = []
        return Cluster([workload, service("main"), service("side")], policy, ProgressiveWatcher())

    def picture(self):
        cluster = self.cluster
        notes = [
            f"{version_of(each)} {name} {value}"
            for each in cluster.sets
            for name, value in (("record", record_of(each)), ("traffic", stored(each, "traffic")))
            if value
        ]
        return "\n          ".join([super().picture(), *notes])

    def finish(self):
        if not self.cluster.workload.spec.replicas:
            self.cluster.change({"spec": {"replicas": 2}})
        super().finish()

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
        with suppress(InvalidInput):  # It may not apply.
            self._send(
                [
                    rollout.promote,
                    partial(rollout.promote, full=True),
                    rollout.abort,
                    rollout.retry,
                    rollout.retry,
                ][number % 5]
            )

    def edit(self, number):
        chance = random.Random(number)
        mode = chance.choice([self.mode, self.mode, self.mode, canary, routed, blue_green, None])
        self.cluster.change(declaring(strategy := mode and strategy_from(chance, mode)))
        self.title += f", then {strategy}"

    def unpin(self, number):
        server = self.cluster.server
        patch(
            server,
            objects_of(self.cluster)[["main", "side"][number % 2]],
            {"spec": {"selector": {"pod-template-hash": None}}},
        )

    def _send(self, control, *arguments, **options):
        """As another program would, which reads the server and tells the controller nothing."""
        cluster = self.cluster
        plan = control(cluster.workload, cluster.sets, *arguments, **options)
        for target, request in addressed_requests(plan):
            execute(cluster.server, target, request, cluster.now)
