"""Which events are worth an `instantiate`, however far the caller's cache lags.

Where the cache cannot tell, the answer is yes: a needless instantiate does nothing, and a missed one is lost.
"""

import attrs

from reconcile.model.errors import expected
from reconcile.model.kinds import IMAGE_STREAM
from reconcile.model.objects import Object
from reconcile.planners.deploymentconfig.commands import may_need_instantiating
from reconcile.wire.arguments import read_config
from reconcile.wire.loading import load


@attrs.frozen
class Decision:
    """Whether to queue the config, and why. It is true when `enqueue` is."""

    enqueue: bool
    reason: str

    def __bool__(self) -> bool:
        return self.enqueue


def should_enqueue(old: object, new: object, latest: object = None) -> Decision:
    """Judge an event for a config. `old` is None for one newly seen, and `latest` is whatever the cache has
    of its latest ReplicationController.
    """
    config, cache = read_config(new, latest)
    if not config.spec.triggers:
        return Decision(False, "it has no triggers")
    if config.spec.paused:
        return Decision(False, "it is paused")
    if config.status.observed_generation < config.metadata.generation:
        return Decision(False, "its controller has not seen this generation, and will cause another event")
    if old is None:
        return Decision(True, "it is newly seen")
    version = config.metadata.resource_version
    if version and version == read_config(old)[0].metadata.resource_version:
        return Decision(False, "nothing changed: this is a relist")
    if not config.status.latest_version:
        return Decision(True, "it has never been rolled out")
    return Decision(*may_need_instantiating(config, cache))


def should_enqueue_for_stream(old: object, new: object, config: object) -> Decision:
    """Judge an event for an ImageStream, on behalf of one config. `old` is None for one newly seen."""
    stream = _read_stream(new)
    triggers = read_config(config)[0].spec.image_triggers
    followed = [(each.from_.namespace, each.from_.name.partition(":")[0]) for each in triggers]
    if (stream.metadata.namespace, stream.name) not in followed:
        return Decision(False, "no trigger refers to the stream")
    former_version = "" if old is None else _read_stream(old).metadata.resource_version
    if former_version and former_version == stream.metadata.resource_version:
        return Decision(False, "nothing changed: this is a relist")
    return Decision(True, f"a trigger refers to {stream.name}")


def _read_stream(source: object) -> Object:
    streams = [each for each in load(source, default_kind=IMAGE_STREAM).related if each.kind == IMAGE_STREAM]
    if len(streams) != 1:
        raise expected("one ImageStream", source)
    return streams[0]
