"""Generators that are run as routines."""

from datetime import timedelta

import pytest

from reconcile.controller.calls import Reply
from reconcile.controller.log import Log
from reconcile.controller.routines import Clock, Routines, behind_barrier
from reconcile.testing import NOON
from tests.controller.builders import (
    steps_of,
)


def sleeper(clock, woken):
    yield clock.after(10)
    woken.append(clock.now)


@pytest.mark.parametrize(("seconds", "wakes"), [(9, False), (10, True), (-1, True)])
def test_a_routine_wakes_at_its_time_or_when_the_clock_is_set_back(seconds, wakes):
    clock, woken = Clock(NOON), []
    routines = Routines(clock)
    routines.start(sleeper(clock, woken))

    clock.now += timedelta(seconds=seconds)
    routines.resume()

    assert bool(woken) == wakes


def test_behind_a_barrier_an_exception_is_a_failure_like_any_other():
    def failing_steps():
        yield NOON
        raise KeyError("spec")

    log = Log()
    _, reply = steps_of(behind_barrier(failing_steps(), log, "listing"), Reply(0))

    assert (reply.is_success, reply.words, len(log.take(NOON))) == (False, "KeyError: 'spec'", 1)
