"""Steps for telling a rollout's history."""

from datetime import timedelta

import reconcile
from reconcile.simulation import Change, Environment
from reconcile.testing import NOON
from tests.helpers import plan

BROKEN = Environment(broken_images=["bad", *(f"bad{n}" for n in range(20))])


PAUSED = {"spec": {"paused": True}}


LATER = NOON + timedelta(hours=2)


def release(version, at=0, container="app"):
    return Change(at=at, images={container: version})


def with_image(cluster, image):
    workload = reconcile.dump(cluster.workloads[0])
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
    workload["metadata"]["generation"] += 1
    return reconcile.load([workload, cluster.sets, cluster.pods])


def stepped(cluster, now=LATER, **options):
    return reconcile.apply(cluster, plan(cluster, now=now, **options), now=now)
