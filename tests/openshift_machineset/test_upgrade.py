"""Rollouts that 0.3.0 left in flight stay where they are, and can be ended.

The data holds states in which 0.3.0 had nothing more to write.
"""

import json
import lzma

import pytest

from tests.helpers import ROOT
from tests.openshift_machineset.openshift import annotations_of
from tests.openshift_machineset.zone import Zone

STATES = [
    json.loads(line)
    for line in lzma.decompress((ROOT / "tests/data/machines-in-flight.jsonl.xz").read_bytes()).splitlines()
]
EACH = pytest.mark.parametrize("state", STATES, ids=lambda state: state["name"])


def restored(state):
    zone = Zone(**state["options"])
    zone.server.objects, zone.server.version = json.loads(json.dumps(state["objects"])), 1000
    zone.openshift.numbers = iter(range(100, 200))
    return zone


@EACH
def test_an_upgrade_moves_no_machine(state):
    zone = restored(state)
    before = zone.picture()

    zone.without_the_cloud()

    assert zone.picture() == before


@EACH
@pytest.mark.parametrize("instance", ["m7", "m5.large"])
def test_it_goes_on_or_back_and_leaves_no_node_protected(state, instance):
    zone = restored(state)

    zone.release(instance)

    assert (zone.instances, zone.status.state, zone.protected) == ([instance] * 3, "done", [])
    assert not any(map(annotations_of, zone.server.items("machines")))
