"""Reading a strategy in Argo Rollouts' syntax.

No field is passed over: one that is not supported is an error.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from reconcile.model.durations import seconds_in
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.objects import MAX_INT32
from reconcile.model.strategy import CanaryStep, Mode, ProgressiveStrategy

UNSUPPORTED = "is not supported here"
# In the order in which the keys of one step take effect.
_STEP_KEYS = (
    "setCanaryScale",
    "setWeight",
    "analysis",
    "experiment",
    "plugin",
    "setHeaderRoute",
    "setMirrorRoute",
    "pause",
)


class _Fields:
    """A mapping whose fields are taken one by one, so that what is left over can be refused."""

    def __init__(self, value: object, path: str) -> None:
        if not isinstance(value, Mapping):
            raise expected("a mapping", value, path)
        self.left, self.path = {name: field for name, field in value.items() if field is not None}, path

    def take(self, name: str, what: str, fits: Callable[[Any], object], default: Any = None) -> Any:
        if name in self.left and not fits(self.left[name]):
            raise expected(what, self.left[name], f"{self.path}.{name}")
        return self.left.pop(name, default)

    def count(self, name: str, most: int = MAX_INT32, default: int | None = None) -> Any:
        return self.take(
            name, f"a whole number from 0 to {most}", lambda n: type(n) is int and 0 <= n <= most, default
        )

    def limit(self, name: str, most_percent: int = MAX_INT32) -> Any:
        if not isinstance(self.left.get(name), str):
            return self.count(name)
        text = self.take(
            name,
            "a whole number, or a percentage such as '25%'",
            lambda text: re.fullmatch(r"[0-9]{1,10}%", text) and int(text[:-1]) <= most_percent,
        )
        return f"{int(text[:-1])}%"

    def flag(self, name: str, default: bool) -> Any:
        return self.take(name, "true or false", lambda flag: type(flag) is bool, default)

    def mapping(self, name: str) -> Any:
        return self.take(name, "a mapping", lambda body: isinstance(body, Mapping))

    def service(self, name: str) -> Any:
        return (
            self.take(
                name,
                "a Service's name",
                lambda text: isinstance(text, str) and re.fullmatch(r"[a-z0-9-]{0,63}", text),
            )
            or None
        )

    def delays(self) -> tuple[int, int]:
        return self.count("scaleDownDelaySeconds", default=30), self.count(
            "abortScaleDownDelaySeconds", default=30
        )

    def refuse_the_rest(self) -> None:
        for name, value in self.left.items():
            if value is not False and value not in ("", [], {}):
                raise InvalidInput(f"{self.path}.{name}", UNSUPPORTED)


def read_strategy(value: object, path: str) -> ProgressiveStrategy | None:
    strategy = _Fields(value, path)
    canary, blue_green = strategy.mapping("canary"), strategy.mapping("blueGreen")
    strategy.refuse_the_rest()
    if canary is not None and blue_green is not None:
        raise InvalidInput(path, "has both canary and blueGreen: choose one")
    if canary is None and blue_green is None:
        return None
    name, read = ("canary", _canary) if blue_green is None else ("blueGreen", _blue_green)
    fields = _Fields(blue_green if canary is None else canary, f"{path}.{name}")
    declared = read(fields)
    fields.refuse_the_rest()
    if declared.stable_service and declared.stable_service == declared.canary_service:
        raise InvalidInput(fields.path, f"names the Service {declared.stable_service} twice")
    return declared


def _canary(fields: _Fields) -> ProgressiveStrategy:
    steps = fields.take("steps", "a list", lambda steps: isinstance(steps, list | tuple), ())
    stages = [
        stage
        for position, step in enumerate(steps)
        for stage in _steps_in(_Fields(step, f"{fields.path}.steps[{position}]"), position)
    ]
    background = None
    if analysis := fields.mapping("analysis"):
        start = _Fields(analysis, f"{fields.path}.analysis").count("startingStep", default=0)
        background = CanaryStep("analysis", analysis, start)
    common = ProgressiveStrategy(
        Mode.BASIC_CANARY,
        tuple(stages),
        max_unavailable=fields.limit("maxUnavailable", 100),
        canary_service=fields.service("canaryService"),
        background=background,
    )
    if fields.mapping("trafficRouting") is None:
        return common._replace(max_surge=fields.limit("maxSurge"))
    delay, abort_delay = fields.delays()
    return common._replace(
        mode=Mode.ROUTED,
        stable_service=fields.service("stableService"),
        scale_down_delay=delay,
        abort_scale_down_delay=abort_delay,
    )


def _steps_in(step: _Fields, position: int) -> list[CanaryStep]:
    stages = []
    for key in [key for key in _STEP_KEYS if key in step.left]:
        body = step.count(key, 100) if key == "setWeight" else step.mapping(key)
        if key == "setCanaryScale":
            _check_scale(_Fields(body, f"{step.path}.{key}"))
        seconds = _seconds(_Fields(body, f"{step.path}.{key}")) if key == "pause" else None
        stages.append(CanaryStep(key, body, position, seconds))
    step.refuse_the_rest()
    if not stages:
        raise InvalidInput(step.path, "is empty (an endless pause is `pause: {}`)")
    return stages


def _check_scale(scale: _Fields) -> None:
    given = [
        scale.count("replicas"),
        scale.count("weight", 100),
        scale.flag("matchTrafficWeight", False) or None,
    ]
    scale.refuse_the_rest()
    if given.count(None) != 2:
        raise InvalidInput(scale.path, "needs just one of replicas, weight and matchTrafficWeight")


def _seconds(pause: _Fields) -> float | None:
    duration = pause.left.pop("duration", None)
    pause.refuse_the_rest()
    if duration is None:
        return None
    text = (
        f"{duration}s"
        if type(duration) is int or (isinstance(duration, str) and duration.isdecimal())
        else duration
    )
    if (seconds := seconds_in(text)) is not None and seconds <= MAX_INT32:
        return seconds
    raise expected("seconds, or a duration such as '5m' or '1h30m'", duration, f"{pause.path}.duration")


def _blue_green(fields: _Fields) -> ProgressiveStrategy:
    if not (active := fields.service("activeService")):
        raise InvalidInput(f"{fields.path}.activeService", "is required")
    preview, seconds = fields.count("previewReplicaCount"), fields.count("autoPromotionSeconds")
    is_automatic = fields.flag("autoPromotionEnabled", True)
    bodies: Json = {
        "setCanaryScale": {"weight": 100} if preview is None else {"replicas": preview},
        "prePromotionAnalysis": fields.mapping("prePromotionAnalysis") or None,
        "pause": {} if not is_automatic else {"duration": seconds} if seconds else None,
        "setWeight": 100,
        "postPromotionAnalysis": fields.mapping("postPromotionAnalysis") or None,
    }
    steps = [(key, body) for key, body in bodies.items() if body is not None]
    delay, abort_delay = fields.delays()
    return ProgressiveStrategy(
        Mode.BLUE_GREEN,
        tuple(
            CanaryStep(key, body, position, body.get("duration") if key == "pause" else None)
            for position, (key, body) in enumerate(steps)
        ),
        max_unavailable=fields.limit("maxUnavailable", 100),
        stable_service=active,
        canary_service=fields.service("previewService"),
        scale_down_delay=delay,
        abort_scale_down_delay=abort_delay,
    )
