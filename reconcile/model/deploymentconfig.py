"""OpenShift DeploymentConfigs, and the annotations in which their rollouts keep their progress."""

from typing import Any, Literal, Self

import attrs

from reconcile.model.frozen import NO_LABELS, NOTHING, Document, Labels
from reconcile.model.objects import MAX_INT32, Int64, KeepsUnknownFields, Limit, Object, ObjectStatus
from reconcile.model.selectors import Selector
from reconcile.model.templates import PodTemplate

CONFIG_NAME = "openshift.io/deployment-config.name"
VERSION = "openshift.io/deployment-config.latest-version"
ENCODED_CONFIG = "openshift.io/encoded-deployment-config"
PHASE = "openshift.io/deployment.phase"
CANCELLED = "openshift.io/deployment.cancelled"
STATUS_REASON = "openshift.io/deployment.status-reason"
DEPLOYMENT_NAME = "openshift.io/deployment.name"
FINAL_REPLICAS = "openshift.io/deployment.replicas"
ROLLOUT_POD_FOR = "openshift.io/deployer-pod-for.name"
ROLLOUT_POD_TYPE = "openshift.io/deployer-pod.type"
DEPLOYER_NAME = "openshift.io/deployer-pod.name"
CREATED_AT = "openshift.io/deployer-pod.created-at"
STARTED_AT = "openshift.io/deployer-pod.started-at"
COMPLETED_AT = "openshift.io/deployer-pod.completed-at"
# Says that some other program carries the rollout out.
LEFT_TO_OTHERS = "deploy.openshift.io/deployer-pod.ignore"
TARGET_REPLICAS = "kubectl.kubernetes.io/desired-replicas"
ORIGINAL_REPLICAS = "kubectl.kubernetes.io/original-replicas"
SOURCE_ID = "kubectl.kubernetes.io/update-source-id"
# On a config: the version that a command has started, and why.
REQUESTED = "reconcile-rollouts/requested"
# On a ReplicationController, while a hold stops its clocks.
HELD = "reconcile-rollouts/held"
# On a config: the rc and the stage of a `tagImages` hook, and when it first tried.
TAGGING = "reconcile-rollouts/tagging"

DEFAULT_TIMEOUT = 600


@attrs.frozen(kw_only=True)
class ImageReference(KeepsUnknownFields):
    kind: str = ""
    name: str = ""
    namespace: str = ""


@attrs.frozen(kw_only=True)
class EnvVar(KeepsUnknownFields):
    name: str
    value: str = ""


@attrs.frozen(kw_only=True)
class ExecNewPod(KeepsUnknownFields):
    command: tuple[str, ...] = ()
    container_name: str = ""
    env: tuple[EnvVar, ...] = ()
    volumes: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class TagImage(KeepsUnknownFields):
    container_name: str = ""
    to: ImageReference = ImageReference()


@attrs.frozen(kw_only=True)
class Hook(KeepsUnknownFields):
    failure_policy: str = ""
    exec_new_pod: ExecNewPod | None = None
    tag_images: tuple[TagImage, ...] = ()


@attrs.frozen(kw_only=True)
class RollingParams(KeepsUnknownFields):
    max_surge: Limit | None = None
    max_unavailable: Limit | None = None
    timeout_seconds: Int64 = DEFAULT_TIMEOUT
    interval_seconds: Int64 = 1
    update_period_seconds: Int64 = 1
    pre: Hook | None = None
    post: Hook | None = None

    @property
    def limits(self) -> tuple[Limit, Limit]:
        """Surge and unavailability. One that is left out is 25%, unless the other is given and not zero."""
        given = self.max_unavailable if self.max_surge is None else self.max_surge
        fallback: Limit = "25%" if given in (None, 0, "0%") else 0
        return (
            fallback if self.max_surge is None else self.max_surge,
            fallback if self.max_unavailable is None else self.max_unavailable,
        )


@attrs.frozen(kw_only=True)
class RecreateParams(KeepsUnknownFields):
    timeout_seconds: Int64 = DEFAULT_TIMEOUT
    pre: Hook | None = None
    mid: Hook | None = None
    post: Hook | None = None


@attrs.frozen(kw_only=True)
class CustomParams(KeepsUnknownFields):
    image: str = ""
    command: tuple[str, ...] = ()
    environment: tuple[EnvVar, ...] = ()


@attrs.frozen(kw_only=True)
class ConfigStrategy(KeepsUnknownFields):
    type: Literal["Rolling", "Recreate", "Custom"] = "Rolling"
    rolling_params: RollingParams | None = None
    recreate_params: RecreateParams | None = None
    custom_params: CustomParams | None = None
    resources: Document = NOTHING
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS
    active_deadline_seconds: Int64 = 21600

    @property
    def timeout_seconds(self) -> int:
        """Of the parameters in force. It and the deadline are cut to 68 years, to be added to a time."""
        rolling = None if self.type == "Recreate" else self.rolling_params
        params = rolling or self.recreate_params
        return min(params.timeout_seconds, MAX_INT32) if params else DEFAULT_TIMEOUT

    @property
    def deadline_seconds(self) -> int:
        return min(self.active_deadline_seconds, MAX_INT32)

    @property
    def rolling(self) -> RollingParams | None:
        """The rolling parameters, if they are the ones in force."""
        return self.rolling_params if self.type == "Rolling" else None

    @property
    def runs_own_program(self) -> bool:
        custom = self.custom_params
        return self.type == "Custom" or bool(custom and (custom.image or custom.command))

    def hook(self, stage: str) -> Hook | None:
        return getattr(self.rolling or self.recreate_params, stage, None)


@attrs.frozen(kw_only=True)
class ImageChangeParams(KeepsUnknownFields):
    automatic: bool = False
    container_names: tuple[str, ...] = ()
    from_: ImageReference = ImageReference()
    last_triggered_image: str = ""

    @property
    def tag(self) -> str:
        return self.from_.name.partition(":")[2] or "latest"


@attrs.frozen(kw_only=True)
class Trigger(KeepsUnknownFields):
    type: str = ""
    image_change_params: ImageChangeParams | None = None

    def with_params(self, **changes: Any) -> Self:
        """The trigger with these changes to its image's parameters, if it has any."""
        params = self.image_change_params
        return attrs.evolve(self, image_change_params=params and attrs.evolve(params, **changes))


@attrs.frozen(kw_only=True)
class ConfigSpec(KeepsUnknownFields):
    replicas: int = 0
    selector: Selector = Selector()
    template: PodTemplate
    strategy: ConfigStrategy = ConfigStrategy()
    triggers: tuple[Trigger, ...] = (Trigger(type="ConfigChange"),)
    min_ready_seconds: int = 0
    revision_history_limit: int | None = None
    test: bool = False
    paused: bool = False

    @property
    def image_triggers(self) -> list[ImageChangeParams]:
        params = [each.image_change_params for each in self.triggers if each.type == "ImageChange"]
        return list(filter(None, params))

    @property
    def has_config_trigger(self) -> bool:
        return "ConfigChange" in [trigger.type for trigger in self.triggers]


@attrs.frozen(kw_only=True)
class ImageCause(KeepsUnknownFields):
    from_: ImageReference = ImageReference()


@attrs.frozen(kw_only=True)
class Cause(KeepsUnknownFields):
    type: str = ""
    image_trigger: ImageCause | None = None


@attrs.frozen(kw_only=True)
class Details(KeepsUnknownFields):
    message: str = ""
    causes: tuple[Cause, ...] = ()


@attrs.frozen(kw_only=True)
class VersionRequest(KeepsUnknownFields):
    version: Int64
    details: Details | None = None


@attrs.frozen(kw_only=True)
class ConfigStatus(ObjectStatus):
    latest_version: Int64 = 0
    replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    unavailable_replicas: int = 0
    details: Details | None = None


@attrs.frozen(kw_only=True, repr=False)
class DeploymentConfig(Object):
    """An OpenShift DeploymentConfig."""

    spec: ConfigSpec
    status: ConfigStatus = ConfigStatus()
