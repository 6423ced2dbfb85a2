"""OpenShift ImageStreams, which image triggers resolve through."""

import attrs

from reconcile.model.deploymentconfig import ImageReference
from reconcile.model.objects import KeepsUnknownFields, Object


@attrs.frozen(kw_only=True)
class ReferencePolicy(KeepsUnknownFields):
    type: str = ""


@attrs.frozen(kw_only=True)
class TagSpec(KeepsUnknownFields):
    name: str = ""
    from_: ImageReference | None = None
    reference_policy: ReferencePolicy | None = None


@attrs.frozen(kw_only=True)
class StreamSpec(KeepsUnknownFields):
    tags: tuple[TagSpec, ...] = ()


@attrs.frozen(kw_only=True)
class TagEvent(KeepsUnknownFields):
    docker_image_reference: str = ""
    image: str = ""


@attrs.frozen(kw_only=True)
class TagHistory(KeepsUnknownFields):
    tag: str = ""
    items: tuple[TagEvent, ...] = ()


@attrs.frozen(kw_only=True)
class StreamStatus(KeepsUnknownFields):
    docker_image_repository: str = ""
    tags: tuple[TagHistory, ...] = ()


@attrs.frozen(kw_only=True, repr=False)
class ImageStream(Object):
    spec: StreamSpec = StreamSpec()
    status: StreamStatus = StreamStatus()
