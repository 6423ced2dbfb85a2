"""Instantiate, rollback, cancel and retry, as plans."""

from collections.abc import Collection, Mapping

from reconcile.model.plan import Plan
from reconcile.planners.deploymentconfig import commands, deployer
from reconcile.planners.deploymentconfig.observed import (
    NEW,
    PENDING,
    RUNNING,
    is_cancelled,
    observe,
    phase_of,
)
from reconcile.rules.context import lookup_context
from reconcile.wire.arguments import read_config


def instantiate(
    config: object,
    sets: object = (),
    *,
    related: object = (),
    latest: bool = False,
    force: bool = False,
    exclude_triggers: Collection[str] = (),
) -> Plan:
    """Start a rollout if a trigger calls for one, or with `force` in any case.

    With `latest`, image triggers are first resolved through the ImageStreams in `related`.
    """
    target, index = read_config(config, sets, related=related)
    return commands.instantiate(
        target, index, latest=latest and "ImageChange" not in exclude_triggers, force=force
    )


def rollback(
    config: object,
    sets: object,
    *,
    revision: int | None = None,
    include_template: bool = True,
    include_replication_meta: bool = False,
    include_triggers: bool = False,
    include_strategy: bool = False,
    annotations: Mapping[str, str] | None = None,
) -> Plan:
    """Roll out parts of an earlier version's config, by default the previous one's, as a new version.

    Image triggers stop being automatic, or they would undo the rollback at once.
    """
    target, index = read_config(config, sets)
    parts = commands.Parts(include_template, include_replication_meta, include_triggers, include_strategy)
    return commands.rollback(target, index, revision, parts, annotations or {})


def cancel(config: object, sets: object) -> Plan:
    """Cancel every rollout that has not finished. Later plans then restore the active version."""
    target, index = read_config(config, sets)
    observed, _ = observe(target, lookup_context(index))
    running = [
        each
        for each in observed.owned
        if phase_of(each) in (NEW, PENDING, RUNNING) and not is_cancelled(each)
    ]
    return Plan(
        target.ref,
        tuple(action for each in running for action in deployer.cancel(each, "cancelled by the user")),
    )


def retry(config: object, sets: object, pods: object = ()) -> Plan:
    """Run the latest rollout again, if it failed. Pass its hook pods, so that they run anew."""
    target, index = read_config(config, sets, pods)
    return commands.retry(target, index)
