"""What is known of each kind, and what stops when that is nothing."""

import json

import pytest

import reconcile
from reconcile import Kind, Policy
from reconcile.controller.cache import Cache
from reconcile.controller.log import Log
from reconcile.controller.routines import Clock
from reconcile.controller.scope import Scope
from reconcile.testing import deployment
from tests.controller.builders import (
    conditions,
    failing,
    parent_of,
    parents,
    running,
    sizes,
)
from tests.controller.driver import Process
from tests.controller.server import refusal
from tests.custom_kinds import SITE, site
from tests.helpers import annotated, merged
from tests.releases.cluster import config

MONITOR = Kind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors")
SHOP = parent_of(
    lambda shop: [config(shop["metadata"]["name"], *shop["spec"].get("child", ()))], "ConfigMap", MONITOR
)


def status_of(process, plural, name):
    return str(process.server.objects[plural, name].get("status"))


def test_without_a_kind_that_all_need_none_is_planned_and_each_says_so():
    process = Process()
    process.server.put("deployments", deployment())
    process.intercept = failing("GET", "services", refusal(403, "forbidden"))

    assert sizes(process.run(20)) == {}
    assert process.times_of("GET", "services") == [0, 1, 3, 7, 15]
    reported = conditions(process)["Reconciled"]
    assert (reported["reason"], reported["message"][-36:]) == (
        "RequestRefused",
        "services cannot be listed: forbidden",
    )

    process.intercept = lambda _: None
    assert (sizes(process.run(20)), "Reconciled" in conditions(process)) == ({"web:1": 3}, False)


@pytest.mark.parametrize("status", [403, 404, 503])
def test_without_a_kind_that_it_owns_only_those_wait_that_ask_for_it(status):
    process = Process(kinds=[SHOP])
    process.intercept = failing("GET", "servicemonitors", refusal(status, "not here"))
    for each in parents(SHOP, "plain") + parents(SHOP, "watched", child=[MONITOR.name, MONITOR.api_version]):
        process.server.put("shops", each)

    assert "Released" in status_of(process.run(20), "shops", "plain")
    assert "servicemonitors cannot be listed: not here" in status_of(process, "shops", "watched")
    assert process.times_of("PATCH", "servicemonitors") == []

    process.intercept = lambda _: None
    assert len(process.run(32).server.items("servicemonitors")) == 1
    assert "Reconciled" not in status_of(process, "shops", "watched")


def test_an_object_that_cannot_be_listed_is_not_taken_for_absent_by_derive():
    def derive(each, get):
        try:
            return SITE.derive({**each, "spec": get("ConfigMap", "settings")["data"]})
        except LookupError:
            return SITE.derive({**each, "spec": {"image": "fallback"}})

    process = Process(kinds=[Kind(SITE.api_version, "Site", "sites", derive=derive, reads=["ConfigMap"])])
    process.server.put("configmaps", config(data={"image": "wanted"}))
    process.server.put("sites", site())
    process.run(5).intercept = failing("GET", "configmaps", refusal(403, "revoked"))
    process.server.delete("configmaps", "settings")
    process.cut(next(call for call in process.watches if "/configmaps" in call.path))

    assert "configmaps cannot be listed" in status_of(process.run(10), "sites", "blog")
    assert sizes(process) == {"wanted": 1}


def test_of_others_objects_it_keeps_only_whose_they_are():
    cache = Cache(Scope([SHOP]), Policy(), Clock(), Log())
    theirs = merged(config(data={"a": "large"}), {"metadata": {"namespace": "default"}})
    parent = {"apiVersion": SHOP.api_version, "kind": "Shop", "name": "shop", "uid": "1", "controller": True}
    ours = annotated({"reconcile-rollouts/manifest": "1"}), {"metadata": {"ownerReferences": [parent]}}

    read = [cache.read(SHOP.owns[0], merged(theirs, patch)) for patch in ({}, *ours)]

    assert ["data" in reconcile.dump(each) for each in read] == [False, True, True]


def test_anothers_object_of_the_same_name_is_still_in_the_way():
    process = running(config("shop"), *parents(SHOP, "shop"), kinds=[SHOP])

    assert conditions(process, "shops")["Ready"]["reason"] == "NameTaken"


@pytest.mark.parametrize("seconds_before", [0, 5], ids=["in a list", "in a watch"])
def test_an_object_that_is_too_deep_for_the_parser_stops_only_itself(seconds_before, monkeypatch):
    dumps = json.dumps
    monkeypatch.setattr(
        json, "dumps", lambda *a, **k: dumps(*a, **k).replace('"DEEP"', "[" * 9000 + "]" * 9000)
    )
    process = Process(kinds=[SHOP]).run(seconds_before)
    for each in parents(SHOP, "deep", values="DEEP") + parents(SHOP, "sound"):
        process.server.put("shops", each)

    assert "Released" in status_of(process.run(5), "shops", "sound")
    assert "levels deep" in status_of(process, "shops", "deep")
    assert any("Shop default/deep" in line for line in process.log)
