"""A status with nothing new but counts."""

import json
from datetime import timedelta
from itertools import pairwise

from reconcile.testing import deployment
from tests.controller.builders import (
    release,
    running,
)


def test_a_status_with_only_new_counts_waits_a_little_and_news_does_not():
    process = running(deployment(replicas=40, surge=1, unavailable=0))
    process.run(15).made.clear()
    release(process, "v2")
    process.run(120)

    written = [(at, json.loads(call.body)["status"]) for at, call in process.made if "/status" in call.path]
    gaps = [(later - at).total_seconds() for (at, _), (later, _) in pairwise(written[2:-1])]
    last_scale = max(at for at, call in process.made if "/replicasets/" in call.path)
    assert set(gaps) == {3}
    assert written[-1][1]["updatedReplicas"] == written[-1][1]["replicas"] == 40
    assert written[-1][0] - last_scale < timedelta(seconds=1)
