import pytest

import reconcile
from reconcile import InvalidInput, Kind, Scale, rollout
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, deployment, deployment_config, machine_deployment, replica_set
from tests.helpers import merged, replanned

LATER = NOON.replace(year=2027)
ADDED = {"spec": {"template": {"metadata": {"annotations": {"added": "later"}}}}}


@pytest.fixture(params=[deployment, deployment_config, machine_deployment])
def first(request):
    return simulate(request.param(surge=1, unavailable=0)).final


def release(snapshot, name="next", **options):
    container = "machine" if snapshot.workloads[0].kind.name == "MachineDeployment" else "app"
    return Change(images={container: name}, **options)


def after(snapshot, plan):
    return reconcile.apply(snapshot, plan, now=LATER)


def test_status_through_a_rollout_and_a_pause(first):
    status = rollout.status(first)
    assert (status.state, status.desired, status.updated, status.available, status.total) == (
        "done",
        3,
        3,
        3,
        3,
    )

    restarted = after(first, rollout.restart(first.workloads[0], first, now=LATER))
    assert rollout.status(restarted).state == "progressing"
    running = replanned(restarted, now=LATER)
    assert (rollout.status(running).state, rollout.status(running).updated) == ("progressing", 0)

    paused = after(running, rollout.pause(running))
    assert (rollout.status(paused).state, rollout.pause(paused).actions) == ("paused", ())
    for refused in (lambda: rollout.undo(paused, paused), lambda: rollout.restart(paused, now=LATER)):
        with pytest.raises(InvalidInput, match="resume it first"):
            refused()

    done = simulate(after(paused, rollout.resume(paused)), now=LATER).final
    assert rollout.status(done).state == "done"
    assert not {each.name for each in done.pods} & {each.name for each in first.pods}


@pytest.mark.parametrize("build", [deployment, deployment_config])
def test_a_rollout_past_its_deadline_has_failed(build):
    assert (
        rollout.status(simulate(build(), environment=Environment(broken_images=["web:1"])).final).state
        == "failed"
    )


def test_undo_replaces_the_template_wholly(first):
    stuck = simulate(
        first, [release(first, patch=ADDED)], environment=Environment(broken_images=["next"])
    ).final
    assert [each.number for each in rollout.history(stuck, stuck)] == [1, 2]

    undone = after(stuck, rollout.undo(stuck, stuck))

    wanted, original = undone.workloads[0].spec.template, first.workloads[0].spec.template
    # A MachineDeployment's annotations reach its old sets in place, so they are no part of a revision.
    assert wanted.spec == original.spec
    assert wanted == original or first.workloads[0].kind.name == "MachineDeployment"
    assert simulate(undone, now=LATER).outcome == "complete"


@pytest.mark.parametrize("junk", [10**5000, float("nan"), b"x"], ids=["enormous", "nan", "bytes"])
def test_undo_refuses_an_old_template_that_is_no_json(junk):
    earlier = replica_set("web-1", image="web:0", replicas=0, revision=1)
    earlier["spec"]["template"]["spec"]["containers"][0]["name"] = junk

    with pytest.raises(InvalidInput, match=r"web-1: spec.template.spec.containers\[0\].name"):
        rollout.undo(deployment(), [earlier, replica_set("web-2", revision=2)])


def test_undo_to_a_revision():
    sets = [replica_set(f"r{n}", image=f"web:{n}", replicas=0, revision=n) for n in (1, 2, 10)]
    workload = deployment(image="web:10")

    def image(**options):
        return (
            after(reconcile.load(workload), rollout.undo(workload, sets, **options))
            .workloads[0]
            .spec.template.spec.images[0]
        )

    assert (image(), image(revision=1), rollout.undo(workload, sets, revision=10).actions) == (
        "web:2",
        "web:1",
        (),
    )
    with pytest.raises(InvalidInput, match=r"no revision 7 \(the sets have: 1, 2, 10\)"):
        image(revision=7)
    with pytest.raises(InvalidInput, match="no previous revision"):
        rollout.undo(workload, sets[2:])


def test_a_config_is_not_restarted_in_mid_rollout():
    running = replanned(deployment_config())

    with pytest.raises(InvalidInput, match=r"#1 is already in progress \(Running\)"):
        rollout.restart(running, running, now=NOON)


def test_a_scale_is_read_changed_and_polled(first):
    state = rollout.read_scale(first)
    assert (state.desired, state.existing, state.workload.name) == (3, 3, "web")
    assert rollout.scale(first, 3).actions == ()
    with pytest.raises(InvalidInput, match="expected to be 2, and is 3"):
        rollout.scale(first, 5, expected=2)
    with pytest.raises(InvalidInput, match="replicas: expected a whole number"):
        rollout.scale(first, -1)

    plan = rollout.scale(first, 5, expected=3)

    assert plan.actions == (Scale("web", 5),)
    asked = after(first, plan)
    reached = [
        rollout.scale_reached(each, 5) for each in (first, asked, replanned(asked), simulate(asked).final)
    ]
    assert reached == [False, False, False, True]


def test_a_scale_counts_every_version_and_selects_as_openshift_does():
    sets = [
        replica_set("old", image="web:0", replicas=2),
        replica_set("new", pods=1),
        replica_set("other", owner="api"),
    ]

    assert rollout.read_scale(deployment(), sets).existing == 3
    assert rollout.read_scale(deployment_config()).selector == "app=web,deploymentconfig=web"


def test_a_derived_spec_cannot_be_written():
    kinds = [Kind("example.com/v1", "Site", "sites", derive=lambda _: deployment()["spec"])]
    site = merged(deployment(), {"apiVersion": "example.com/v1", "kind": "Site"})

    assert rollout.status(site, kinds=kinds).desired == 3
    with pytest.raises(InvalidInput, match="only the caller knows"):
        rollout.pause(site, kinds=kinds)
