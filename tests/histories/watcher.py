"""What must hold after every request, and at rest.

Limits are worked out from the spec, not by the library.
"""

import math
from contextlib import contextmanager
from random import Random

from attrs import evolve

from reconcile import waits
from reconcile.model import deploymentconfig, kinds
from tests.exhaustive.world import version_of
from tests.histories.cluster import is_broken, is_ready
from tests.limits import amount, limits_of, strategy_of


class ViolationError(Exception):
    pass


def require(holds, rule, problem):
    if not holds:
        raise ViolationError(f"{rule}: {problem}")


def as_planned(cluster):
    """A paused DeploymentConfig finishes its rollout at the size that it had."""
    workload = cluster.workload
    if workload.kind != kinds.DEPLOYMENT_CONFIG or not workload.spec.paused:
        return workload
    latest = cluster.sets[-1]
    replicas = int(latest.metadata.annotations.get(deploymentconfig.TARGET_REPLICAS, latest.size))
    return evolve(workload, spec=evolve(workload.spec, replicas=replicas))


class Watcher:
    def __init__(self):
        # The versions that may run in full under a hold, and the set that is running as a canary.
        self.approved, self.canary = set(), None

    @contextmanager
    def judging(self, cluster, request):
        if "replicas" not in request.body.get("spec", {}):
            yield
            return
        before, secured_before = {each.name: each.size for each in cluster.sets}, self._secured(cluster)
        self._note_approvals(cluster)
        yield
        grown = [each for each in cluster.sets if each.size > before.get(each.name, 0)]
        self.judge_sizes(cluster, grown, secured_before)

    def judge_sizes(self, cluster, grown, secured_before):
        cap, floor = limits_of(as_planned(cluster))
        total, secured = self._total(cluster), self._secured(cluster)
        require(not grown or total <= cap, "cap", f"the total grew to {total}, above {cap}")
        # Nobody can answer for a pod that has failed where they cannot yet see.
        believed = self._secured(cluster, cluster.unseen_losses)
        require(
            secured >= secured_before or believed >= floor,
            "floor",
            f"availability fell to {secured}, below {floor}",
        )
        for owner in grown:
            self._judge_growth(cluster, owner)

    def judge_rest(self, cluster, plan):
        workload, active = cluster.workload, [each for each in cluster.sets if each.size]
        limit = getattr(workload.spec, "revision_history_limit", 0) or 0
        require(
            len(cluster.sets) - len(active) <= 2 * limit + 3, "history", f"{len(cluster.sets)} sets are left"
        )
        if is_broken(workload) or any(isinstance(wait, waits.RolloutFailed) for wait in plan.waiting):
            return
        ready = sum(is_ready(member) for owner in active for member in cluster.live(owner))
        sizes = {version_of(each): each.size for each in active}
        if any(isinstance(wait, waits.Held) for wait in plan.waiting):
            require(cluster.policy.hold_at is not None, "settles", "it is held without a hold")
            if not any(map(is_broken, active)):
                require(
                    len(active) <= 2 and ready == workload.spec.replicas, "settles", f"it is held at {sizes}"
                )
            return
        wanted = {version_of(workload): workload.spec.replicas} if workload.spec.replicas else {}
        require(
            (sizes, ready, plan.waiting) == (wanted, workload.spec.replicas, ()),
            "settles",
            f"it rests at {sizes}",
        )

    def _note_approvals(self, cluster):
        workload, hold = cluster.workload, cluster.policy.hold_at
        wanted = version_of(workload)
        others = [each for each in cluster.sets if version_of(each) in self.approved - {wanted}]
        serves = any(
            min(each.size, each.status.available) > len(cluster.losses[each.name]) for each in others
        )
        is_lifted = hold is None or (isinstance(hold, int) and hold >= workload.spec.replicas)
        current = next((each for each in reversed(cluster.sets) if version_of(each) == wanted), None)
        if not (current and current.name == self.canary):
            self.canary = current.name if current and current.size else None
            # With nothing that serves to fall back on, there is nothing to hold it against.
            if is_lifted or not serves:
                self.approved.add(wanted)
        if hold is None:
            self.approved.add(wanted)

    def _judge_growth(self, cluster, owner):
        workload, hold = as_planned(cluster), cluster.policy.hold_at
        if hold is not None and version_of(owner) not in self.approved:
            limit = min(amount(hold, workload.spec.replicas, math.ceil), workload.spec.replicas - 1)
            require(owner.size <= limit, "hold", f"{version_of(owner)} grew to {owner.size}, above {limit}")
        if version_of(owner) != version_of(workload):
            require(
                owner.size <= workload.spec.replicas,
                "old version",
                f"{version_of(owner)} grew to {owner.size}",
            )
        if strategy_of(workload)[0] == "Recreate":
            others = [
                each for each in cluster.sets if each is not owner and (each.size or cluster.live(each))
            ]
            require(not others, "one version", f"{version_of(owner)} grew beside {others}")

    def _total(self, cluster):
        """Members that are leaving count where the planner counts them, as far as it can see them."""
        workload, sets = cluster.workload, cluster.sets
        if not any(cluster.server.watches[kind] for kind in ("Pod", "Machine")):
            if workload.kind == kinds.MACHINE_DEPLOYMENT and not workload.spec.paused:
                return sum(max(each.size, len(cluster.members(each))) for each in sets)
            if cluster.policy.count_terminating and workload.kind != kinds.MACHINE_DEPLOYMENT:
                return sum(
                    len(cluster.members(each)) + max(0, each.size - len(cluster.live(each))) for each in sets
                )
        return sum(each.size for each in sets)

    def _secured(self, cluster, lost=lambda _: 0):
        """Members that are ready, reported so, and not about to be removed."""
        return sum(
            min(each.size, lost(each) + min(each.status.available, sum(map(is_ready, cluster.live(each)))))
            for each in cluster.sets
        )


def played(history, script, trace, begin):
    """The violation that a script of named steps leads to, if any."""
    try:
        begin()
        for name, seed in history.script if script is None else script:
            getattr(history, name)(Random(seed))
            if trace is not None:
                trace.append(f"{name:12} {history.picture()}")
        history.finish()
    except ViolationError as violation:
        return str(violation)
    return None
