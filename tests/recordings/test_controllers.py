"""What the real controllers did, step by step, against planning and `apply` under UPSTREAM."""

import json
import lzma
from datetime import datetime

import pytest

import reconcile
from tests.helpers import ROOT, replanned, without_zeros

pytestmark = pytest.mark.slow

ENCODED = "openshift.io/encoded-deployment-config"


def essence(wire, now):
    """An object, less what a server or a clock makes up. A time counts only as renewed or not."""
    metadata, status = wire["metadata"], dict(wire.get("status", {}))
    annotations = dict(metadata.get("annotations", {}))
    if ENCODED in annotations and annotations[ENCODED].startswith("{"):
        config = json.loads(annotations[ENCODED])
        annotations[ENCODED] = [config.get("spec"), config.get("status", {}).get("latestVersion")]
    status["observedGeneration"] = metadata["generation"] - status.get("observedGeneration", 0)
    status["collisionCount"] = None
    status["conditions"] = {
        each["type"]: {
            key: (value or "") >= now if key.endswith("Time") else value for key, value in each.items()
        }
        for each in status.get("conditions") or ()
    }
    return without_zeros(
        {
            "labels": metadata.get("labels"),
            "annotations": annotations,
            "owners": {each["uid"]: each for each in metadata.get("ownerReferences", ())},
            "deleting": "deletionTimestamp" in metadata,
            "spec": wire["spec"],
            "status": status if wire["kind"].startswith("Deployment") else None,
        }
    )


def comparable(objects, step):
    known = {each["metadata"]["uid"] for each in step["before"]}
    views = {
        each["metadata"]["name"]: essence(each, step["now"]) for each in objects if each["kind"] != "Pod"
    }
    for each in objects:
        name, value = each["metadata"]["name"], each["metadata"].get("labels", {}).get("pod-template-hash")
        if value and each["metadata"]["uid"] not in known:  # Our hashes are not upstream's.
            views["new"] = json.loads(json.dumps(views.pop(name)).replace(value, "HASH"))
            for condition in views["web"]["status"].get("conditions", {}).values():
                if condition.get("lastUpdateTime"):
                    condition["message"] = condition["message"].replace(value, "HASH")
    return views


@pytest.mark.parametrize(("recording", "steps"), [("deployment", 6322), ("deploymentconfig", 2967)])
def test_every_recorded_step_ends_as_the_real_controller_left_it(recording, steps):
    with lzma.open(ROOT / "tests" / "data" / f"{recording}.jsonl.xz", "rt") as lines:
        recorded = list(map(json.loads, lines))

    for step in recorded:
        after = replanned(step["before"], now=datetime.fromisoformat(step["now"]), policy=reconcile.UPSTREAM)
        assert comparable(reconcile.dump(after)["items"], step) == comparable(step["after"], step), step["id"]
    assert len(recorded) == steps
