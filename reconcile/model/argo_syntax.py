"""Reading a strategy in Argo Rollouts' syntax.

No field is passed over: one that is not supported is an error, since ignoring it would skip a safeguard that
its author relies on. Blue-green is read as a canary with fixed steps.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from reconcile.model.durations import seconds_in
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.objects import MAX_INT32
from reconcile.model.route_names import read_named_routes
from reconcile.model.strategy import CanaryStep, Mode, ProgressiveStrategy

UNSUPPORTED = "is not supported here"
# In the order in which the keys of one step take effect.
_STEP_KEYS: tuple[str, ...] = ("setCanaryScale", "setWeight", "analysis", "experiment", "plugin")
_STEP_KEYS += ("setHeaderRoute", "setMirrorRoute", "pause")
# Takes the mapping that has an unsupported field, that field's name, and the error for it.
_OnUnsupported: TypeAlias = Callable[[Any, str, InvalidInput], object]


class _Fields:
    """A mapping whose fields are taken one by one, so that what is left over can be refused."""

    def __init__(self, value: object, path: str, on_unsupported: _OnUnsupported) -> None:
        if not isinstance(value, Mapping):
            raise expected("a mapping", value, path)
        self._whole = value
        self.path = path
        self._on_unsupported = on_unsupported
        self.left = {name: field for name, field in value.items() if field is not None}

    def below(self, name: str, value: object) -> "_Fields":
        return _Fields(value, f"{self.path}.{name}", self._on_unsupported)

    def take(self, name: str, what: str, fits: Callable[[Any], object], default: Any = None) -> Any:
        if name in self.left and not fits(self.left[name]):
            raise expected(what, self.left[name], f"{self.path}.{name}")
        return self.left.pop(name, default)

    def count(self, name: str, most: int = MAX_INT32, default: int | None = None) -> Any:
        what = f"a whole number from 0 to {most}"
        return self.take(name, what, lambda n: type(n) is int and 0 <= n <= most, default)

    def limit(self, name: str, most_percent: int = MAX_INT32) -> Any:
        def fits(text: str) -> bool:
            return bool(re.fullmatch(r"[0-9]{1,10}%", text)) and int(text[:-1]) <= most_percent

        if not isinstance(self.left.get(name), str):
            return self.count(name)
        text = self.take(name, "a whole number, or a percentage such as '25%'", fits)
        return f"{int(text[:-1])}%"

    def flag(self, name: str, default: bool) -> Any:
        return self.take(name, "true or false", lambda flag: type(flag) is bool, default)

    def mapping(self, name: str) -> Any:
        return self.take(name, "a mapping", lambda body: isinstance(body, Mapping))

    def service(self, name: str) -> Any:
        is_name = re.compile(r"[a-z0-9-]{0,63}").fullmatch
        given = self.take(name, "a Service's name", lambda text: isinstance(text, str) and is_name(text))
        return given or None

    def refuse_the_rest(self) -> None:
        for name, value in self.left.items():
            if value is not False and value not in ("", [], {}):
                self.refuse(name)

    def refuse(self, name: str) -> None:
        self._on_unsupported(self._whole, name, InvalidInput(f"{self.path}.{name}", UNSUPPORTED))


def _refuse(_whole: object, _name: str, error: InvalidInput) -> None:
    raise error


def read_strategy(
    value: object, path: str, on_unsupported: _OnUnsupported = _refuse
) -> ProgressiveStrategy | None:
    either = _Fields(value, path, on_unsupported)
    canary = either.mapping("canary")
    blue_green = either.mapping("blueGreen")
    either.refuse_the_rest()
    if canary is not None and blue_green is not None:
        raise InvalidInput(path, "has both canary and blueGreen: choose one")
    if canary is not None:
        strategy = _canary(fields := either.below("canary", canary))
    elif blue_green is not None:
        strategy = _blue_green(fields := either.below("blueGreen", blue_green))
    else:
        return None
    fields.refuse_the_rest()
    if strategy.stable_service and strategy.stable_service == strategy.canary_service:
        raise InvalidInput(fields.path, f"names the Service {strategy.stable_service} twice")
    return strategy


def read_gate(value: object, path: str) -> CanaryStep:
    """The gate of a release's stage, which is one step."""
    if not (isinstance(value, Mapping) and list(value) in (["pause"], ["analysis"])):
        raise expected("one step: {'pause': {...}} or {'analysis': {...}}", value, path)
    (step,) = _steps_in(_Fields(value, path, _refuse), 0)
    return step


def _canary(fields: _Fields) -> ProgressiveStrategy:
    steps: list[CanaryStep] = []
    for position, step in enumerate(
        fields.take("steps", "a list", lambda steps: isinstance(steps, list | tuple), ())
    ):
        steps += _steps_in(fields.below(f"steps[{position}]", step), position)
    background = None
    if analysis := fields.mapping("analysis"):
        start = fields.below("analysis", analysis).count("startingStep", default=0)
        background = CanaryStep("analysis", analysis, start)
    basic = ProgressiveStrategy(
        Mode.BASIC_CANARY,
        tuple(steps),
        max_unavailable=fields.limit("maxUnavailable", 100),
        canary_service=fields.service("canaryService"),
        background=background,
    )
    routing = fields.mapping("trafficRouting")
    if routing is None:
        return basic._replace(max_surge=fields.limit("maxSurge"))
    # The rest is the router's business. But this field would make weights parts of another whole than 100.
    if routing.get("maxTrafficWeight") not in (None, 100):
        fields.below("trafficRouting", routing).refuse("maxTrafficWeight")
    return _with_delays(basic, fields)._replace(
        mode=Mode.ROUTED, stable_service=fields.service("stableService"), routes=read_named_routes(routing)
    )


def _with_delays(strategy: ProgressiveStrategy, fields: _Fields) -> ProgressiveStrategy:
    return strategy._replace(
        scale_down_delay=fields.count("scaleDownDelaySeconds", default=30),
        abort_scale_down_delay=fields.count("abortScaleDownDelaySeconds", default=30),
    )


def _steps_in(declared: _Fields, position: int) -> list[CanaryStep]:
    """A step that has several keys counts as one step for each."""
    steps = []
    for key in [key for key in _STEP_KEYS if key in declared.left]:
        body = declared.count(key, 100) if key == "setWeight" else declared.mapping(key)
        if key == "setCanaryScale":
            _check_scale(declared.below(key, body))
        seconds = _seconds(declared.below(key, body)) if key == "pause" else None
        steps.append(CanaryStep(key, body, position, seconds))
    declared.refuse_the_rest()
    if not steps:
        raise InvalidInput(declared.path, "is empty (an endless pause is `pause: {}`)")
    return steps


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
    is_number = type(duration) is int or (isinstance(duration, str) and duration.isdecimal())
    seconds = seconds_in(f"{duration}s" if is_number else duration)
    if seconds is None or seconds > MAX_INT32:
        raise expected("seconds, or a duration such as '5m' or '1h30m'", duration, f"{pause.path}.duration")
    return seconds


def _blue_green(fields: _Fields) -> ProgressiveStrategy:
    active = fields.service("activeService")
    if not active:
        raise InvalidInput(f"{fields.path}.activeService", "is required")
    preview = fields.count("previewReplicaCount")
    seconds = fields.count("autoPromotionSeconds")
    pause = {"duration": seconds} if seconds else None
    if not fields.flag("autoPromotionEnabled", True):
        pause = {}
    bodies: Json = {
        "setCanaryScale": {"weight": 100} if preview is None else {"replicas": preview},
        "prePromotionAnalysis": fields.mapping("prePromotionAnalysis") or None,
        "pause": pause,
        "setWeight": 100,
        "postPromotionAnalysis": fields.mapping("postPromotionAnalysis") or None,
    }
    steps = [
        CanaryStep(key, bodies[key], position, bodies[key].get("duration") if key == "pause" else None)
        for position, key in enumerate(key for key in bodies if bodies[key] is not None)
    ]
    return _with_delays(ProgressiveStrategy(Mode.BLUE_GREEN, tuple(steps)), fields)._replace(
        max_unavailable=fields.limit("maxUnavailable", 100),
        stable_service=active,
        canary_service=fields.service("previewService"),
    )
