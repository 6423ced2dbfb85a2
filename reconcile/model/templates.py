"""Templates, and the differences between two of them.

A pod spec has hundreds of fields, of which plans read a handful. So it is kept whole, as packed bytes.
"""

import zlib
from collections.abc import Mapping
from typing import Self

import attrs

from reconcile.model.frozen import NO_LABELS, Document, Json, Labels
from reconcile.model.objects import KeepsUnknownFields

POD_TEMPLATE_HASH = "pod-template-hash"


class PodSpec(Document):
    """A pod spec, whole, with the parts that most often tell two of them apart kept at hand."""

    __slots__ = ("fingerprint", "images", "resources")

    def __init__(self, content: Json) -> None:
        super().__init__(content)
        images = []
        words = []
        resources = []
        for container in content.get("containers") or ():
            images.append(container.get("image") or "")
            resources.append({"resources": container.get("resources")})
            for argument in container.get("args") or ():
                words.append(argument or "")
            for variable in container.get("env") or ():
                words.append(variable.get("value") or "")
        self.images: tuple[str, ...] = tuple(images)
        # The server never rewrites these words, so specs with different fingerprints differ once stored.
        self.fingerprint = zlib.crc32("\0".join(images + words).encode(errors="replace"))
        # Amounts have many spellings, so these have to be read to be compared.
        self.resources = Document({"containers": resources})


@attrs.frozen(kw_only=True)
class TemplateMetadata(KeepsUnknownFields):
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS


@attrs.frozen(kw_only=True)
class Template(KeepsUnknownFields):
    metadata: TemplateMetadata = TemplateMetadata()

    def labelled(self, changes: Mapping[str, str | None]) -> Self:
        labels = self.metadata.labels.updated(changes)
        return attrs.evolve(self, metadata=attrs.evolve(self.metadata, labels=labels))

    def annotated(self, changes: Mapping[str, str | None]) -> Self:
        annotations = self.metadata.annotations.updated(changes)
        return attrs.evolve(self, metadata=attrs.evolve(self.metadata, annotations=annotations))


@attrs.frozen(kw_only=True)
class PodTemplate(Template):
    spec: PodSpec

    def with_images(self, images: Mapping[str, str]) -> Self:
        """The template with a new image in each container or init container that is named."""
        spec = self.spec.thaw()
        for container in all_containers(spec):
            if container.get("name") in images:
                container["image"] = images[container["name"]]
        return attrs.evolve(self, spec=PodSpec(spec))


def all_containers(spec: Json) -> list[Json]:
    return [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]


@attrs.frozen
class Difference:
    """One field in which two templates differ. The values are JSON text, or None where absent."""

    path: str
    before: str | None = None
    after: str | None = None

    def __str__(self) -> str:
        before = _shortened(self.before)
        after = _shortened(self.after)
        return f"{self.path}: {before} -> {after}"


def _shortened(text: str | None) -> str:
    if text is None:
        return "absent"
    return text if len(text) <= 80 else f"{text[:38]}...{text[-38:]}"
