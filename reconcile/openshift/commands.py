"""Instantiate, rollback, cancel and retry, as plans."""

from collections.abc import Collection, Mapping

from reconcile.model.plan import Plan
from reconcile.planners.deploymentconfig import commands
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
    resolves = latest and "ImageChange" not in exclude_triggers
    return commands.instantiate(target, index, latest=resolves, force=force)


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
    included = include_template, include_replication_meta, include_triggers, include_strategy
    parts = commands.RollbackParts(*included)
    version = commands.version_to_return_to(target, revision)
    return commands.roll_back(target, index, version, parts, annotations or {})


def cancel(config: object, sets: object) -> Plan:
    """Cancel every rollout that has not finished. Later plans then restore the active version."""
    target, index = read_config(config, sets)
    return commands.cancel(target, index)


def retry(config: object, sets: object, pods: object = ()) -> Plan:
    """Run the latest rollout again, if it failed. Pass its hook pods, so that they run anew."""
    target, index = read_config(config, sets, pods)
    return commands.retry(target, index)
