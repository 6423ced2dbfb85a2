"""Random histories of a canary whose route plans set. Its gateway is slow, down or refusing."""

from contextlib import contextmanager

from reconcile.applying import patch
from reconcile.model.kinds import is_route
from tests.histories.cluster import Cluster
from tests.histories.progressive import ProgressiveHistory, ProgressiveWatcher, objects_of
from tests.histories.watcher import require
from tests.progressive import gateway
from tests.progressive.builders import route, through_gateway
from tests.progressive.rules import Traffic


def route_of(cluster):
    return next(each for each in cluster.server.objects.values() if is_route(each.kind))


class RouteWatcher(ProgressiveWatcher):
    # The weight that the gateway has in force.
    weight = 0

    @contextmanager
    def judging(self, cluster, request):
        workload, before = cluster.workload, objects_of(cluster)
        with super().judging(cluster, request):
            yield
        if self.weight:
            broken = gateway.serves_less(workload, before, objects_of(cluster), self.weight)
            require(not broken, *(broken or ": ").split(": ", 1))

    def judge_rest(self, cluster, plan):
        super().judge_rest(cluster, plan)
        recorded = Traffic(objects_of(cluster)).weight
        require(self.weight == recorded, "settles", f"the gateway has {self.weight}, and not {recorded}")


class RouteHistory(ProgressiveHistory):
    steps = ProgressiveHistory.steps | {"take": 6, "trouble": 3, "reset": 1.5}
    modes = (through_gateway,)
    gateway_is = "up"

    def cluster_of(self, objects, policy):
        return Cluster([*objects, route()], policy, RouteWatcher())

    def picture(self):
        weights = f"route {gateway.weight_in(route_of(self.cluster))}, gateway {self.cluster.watcher.weight}"
        return f"{super().picture()}\n          {weights}, {self.gateway_is}"

    def finish(self):
        self.gateway_is = "up"
        super().finish()

    def round(self, number):
        plan = super().round(number)
        if number % 3 == 0:
            self.take(number)
        return plan

    def take(self, _):
        found = route_of(self.cluster)
        verdict = gateway.verdict_on(found, "no such listener" if self.gateway_is == "refusing" else None)
        if self.gateway_is != "down" and verdict["status"] != found.extra.thaw()["status"]:
            patch(self.cluster.server, found, verdict, "status")
        if self.gateway_is == "up":
            self.cluster.watcher.weight = gateway.weight_in(found)

    def trouble(self, number):
        self.gateway_is = ["up", "up", "down", "refusing"][number % 4]

    def reset(self, _):
        patch(self.cluster.server, route_of(self.cluster), gateway.RESET)
