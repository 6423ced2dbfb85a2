"""Lists and watches."""

import pytest

from reconcile import Kind
from reconcile.controller import Controller
from reconcile.testing import NOON, deployment
from tests.controller.builders import (
    failing,
    release,
    running,
    sizes,
)
from tests.controller.driver import Process
from tests.controller.server import Answer, address_of, refusal, success
from tests.custom_kinds import SITE, site


def test_a_list_whose_page_has_expired_starts_again_and_a_watch_that_has_lists_again():
    process = Process()
    for number in range(7):
        process.server.put("deployments", deployment(f"web-{number}", replicas=0))
    expiries = iter([refusal(410, "too old")])
    process.intercept = lambda call: next(expiries, None) if "continue" in call.path else None

    def asked():
        queries = [
            address_of(call)[3]
            for _, call in process.made
            if call.method == "GET" and "/deployments" in call.path
        ]
        return ["watch" if "watch" in each else "next" if "continue" in each else "first" for each in queries]

    assert len(process.run(3).server.items("replicasets")) == 7
    assert asked() == ["first", "next", "first", "next", "next", "watch"]
    process.server.delete("deployments", "web-0")
    process.server.compact()
    process.run(3)
    assert asked()[6:] == ["first", "next", "watch"]


def test_after_a_restore_it_believes_the_older_store():
    process = running()
    backup = dict(process.server.objects), process.server.version, list(process.server.events)
    release(process, "v2")
    process.run(10)

    process.server.objects, process.server.version, process.server.events = backup
    for call in list(process.watches):
        process.cut(call)
    release(process, "v3")

    assert sizes(process.run(20)) == {"web:1": 0, "v3": 3}


@pytest.mark.parametrize("line", [b"<html>\n", b'{"type": "ADDED"}\n', b"[]\n", b"\xff\n"])
def test_a_line_that_is_no_event_makes_it_list_again(line):
    process = running()
    call = next(iter(process.watches))

    assert not process.controller.received(call, line)
    process.cut(call, 200)
    assert (
        "limit="
        in [
            each.path
            for _, each in process.run(1.5).made
            if each.path.startswith(call.path.partition("?")[0])
        ][-2]
    )


def lists_of(process, plural):
    made = [(at, address_of(call)) for at, call in process.made if call.method == "GET"]
    times = [at for at, (each, _, _, query) in made if each == plural and "limit" in query]
    return [round((at - times[0]).total_seconds()) for at in times]


def test_one_list_from_a_restored_store_has_every_kind_listed_again():
    process = running()
    backup = dict(process.server.objects), process.server.version, list(process.server.events)
    release(process, "v2")
    process.run(10).made.clear()
    lease = {key: each for key, each in process.server.objects.items() if key[0] == "leases"}
    process.server.objects, process.server.version, process.server.events = backup
    process.server.objects |= lease
    (watch,) = [call for call in process.watches if address_of(call)[0] == "deployments"]
    process.cut(watch, 410)

    assert lists_of(process.run(1), "replicasets") == [0]


def test_lists_that_expire_at_once_back_off_and_the_workloads_are_still_served():
    process = Process()
    process.intercept = lambda call: (
        refusal(410, "too old") if call.is_watch and "/pods" in call.path else None
    )
    process.run(70).server.put("deployments", deployment())

    assert sizes(process.run(2)) == {"web:1": 3}
    assert lists_of(process.run(60), "pods") == [0, 0, 2, 6, 14, 30, 60, 90, 120]
    assert "watching pods: too old" in process.log


@pytest.mark.parametrize(
    ("causes", "lists_again"), [([{"reason": "ResourceVersionTooLarge"}], True), ([], False)]
)
def test_a_504_is_told_by_its_cause_and_not_by_its_words(causes, lists_again):
    process = Process()
    status = {"kind": "Status", "message": "no resource version in time", "details": {"causes": causes}}
    timeouts = iter([Answer(504, success(status).body)])
    process.intercept = lambda call: next(timeouts, None) if call.is_watch and "/pods" in call.path else None

    assert (len(lists_of(process.run(10), "pods")) == 2) == lists_again


def test_a_step_derives_only_a_few_of_a_list_or_of_a_burst_of_events():
    derived = []
    kind = Kind(SITE.api_version, "Site", "sites", derive=lambda each: derived.append(1) or SITE.derive(each))
    sites = [site(f"s{number}", uid=str(number), image="a") for number in range(40)]
    controller = Controller([kind], identity=None)
    (listing,) = [call for call in controller.step(now=NOON).calls if "/sites" in call.path]
    controller.finished(listing, *success({"metadata": {"resourceVersion": "1"}, "items": sites[:20]}))

    def until_it_rests():
        counts, calls, work = [], [], None
        while work is None or work.wake_at == NOON:
            derived.clear()
            work = controller.step(now=NOON)
            counts.append(len(derived))
            calls += work.calls
        return counts, calls

    counts, (watch,) = until_it_rests()
    assert (sum(counts), max(counts)) == (20, 4)
    derived.clear()
    controller.received(
        watch, b"".join(success({"type": "ADDED", "object": each}).body + b"\n" for each in sites[20:])
    )
    assert derived == []
    assert until_it_rests()[0][:5] == [4] * 5


def test_nothing_is_planned_from_a_kind_whose_watch_has_expired_until_it_is_listed_again():
    process = running()
    process.intercept = failing("GET", "replicasets", Answer(0))
    process.cut(next(call for call in process.watches if "/replicasets" in call.path), 410)
    release(process, "v2")

    assert sizes(process.run(5)) == {"web:1": 3}


def test_events_that_were_waiting_bring_nothing_back_that_a_later_list_lacks():
    process = running(site(image="a"), kinds=[SITE])
    watch = next(call for call in process.watches if "/sites" in call.path)
    gone = [site(f"s{number}", uid=f"s{number}", image="gone") for number in range(200)]
    process.controller.received(
        watch, b"".join(success({"type": "ADDED", "object": each}).body + b"\n" for each in gone)
    )
    process.cut(watch, 410)

    assert "/s199" not in str(process.run(30).made)
