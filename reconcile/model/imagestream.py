"""OpenShift ImageStreams, which image triggers resolve through."""

import attrs

from reconcile.model.deploymentconfig import ImageReference
from reconcile.model.objects import Object, Open


@attrs.frozen(kw_only=True)
class ReferencePolicy(Open):
    type: str = ""


@attrs.frozen(kw_only=True)
class TagSpec(Open):
    name: str = ""
    from_: ImageReference | None = None
    reference_policy: ReferencePolicy | None = None


@attrs.frozen(kw_only=True)
class StreamSpec(Open):
    tags: tuple[TagSpec, ...] = ()


@attrs.frozen(kw_only=True)
class TagEvent(Open):
    docker_image_reference: str = ""
    image: str = ""


@attrs.frozen(kw_only=True)
class TagHistory(Open):
    tag: str = ""
    items: tuple[TagEvent, ...] = ()


@attrs.frozen(kw_only=True)
class StreamStatus(Open):
    docker_image_repository: str = ""
    tags: tuple[TagHistory, ...] = ()


@attrs.frozen(kw_only=True, repr=False)
class ImageStream(Object):
    spec: StreamSpec = StreamSpec()
    status: StreamStatus = StreamStatus()
