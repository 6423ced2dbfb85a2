"""Releases that 0.3.0 left at rest and in flight restart no pod and repeat no Job."""

import json
import lzma

import pytest

import reconcile
from reconcile.releases import plan_release
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON
from tests.helpers import ROOT
from tests.releases.upgraded import SHOP, stages_of

LINES = lzma.decompress((ROOT / "tests/data/releases-in-flight.jsonl.xz").read_bytes()).splitlines()
STATES = {state["name"]: state["objects"] for state in map(json.loads, LINES)}


def after(name, *changes):
    environment = Environment(gate_seconds=None, broken_images=["bad"])
    return simulate(STATES[name], changes, kinds=[SHOP], environment=environment)


def pods_and_jobs(snapshot):
    return {each.name: each.metadata.uid for each in snapshot if each.kind.name in ("Pod", "Job")}


@pytest.mark.parametrize("name", STATES)
def test_only_its_claim_is_written_which_then_outlives_it(name):
    parent = next(each for each in STATES[name] if each["kind"] == "Shop")
    plan = plan_release(parent, stages_of(parent), STATES[name], now=NOON, kinds=[SHOP])
    final = after(name).final

    assert {each.name for each in plan.actions} == {"shop", "data"}
    assert pods_and_jobs(final) == pods_and_jobs(reconcile.load(STATES[name]))
    assert next(each for each in final if each.name == "data").metadata.owner_references == ()


def test_a_canary_that_had_followed_an_abort_starts_again_with_the_other():
    timeline = after("aborted in lockstep", Change(at=60, name="b", command="retry"))

    assert [timeline.of(name).outcome for name in "ab"] == ["paused", "paused"]


def test_a_claim_that_had_left_its_stages_is_kept():
    parent = next(each for each in STATES["at rest"] if each["kind"] == "Shop")

    plan = plan_release(parent, stages_of(parent)[1:], STATES["at rest"], now=NOON, kinds=[SHOP])

    assert [each.code for each in plan.actions if each.name == "data"] == ["ChildKept", "Released"]
