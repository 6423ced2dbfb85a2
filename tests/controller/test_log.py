"""Lines that repeat are counted."""

import logging
from datetime import timedelta

from reconcile.controller.log import Log
from reconcile.testing import NOON


def told(log, *, every, times):
    lines = []
    for number in range(times):
        log.warn("it fails")
        lines += [text for _, text in log.take(NOON + timedelta(seconds=number * every))]
    return lines


def test_a_line_that_repeats_is_told_every_five_minutes_with_its_count():
    assert told(Log(), every=2, times=301) == [
        "it fails",
        "it fails (and 149 more like it)",
        "it fails (and 150 more like it)",
    ]


def test_one_that_comes_seldom_is_told_each_time():
    assert told(Log(), every=400, times=2) == ["it fails"] * 2


def test_a_change_of_state_is_never_left_out():
    log = Log()
    for text in ("it leads", "it no longer leads", "it leads"):
        log.announce(logging.INFO, text)

    assert len(log.take(NOON)) == 3


def test_an_exception_stays_one_line_above_its_traceback():
    log = Log()
    log.exception("web", ValueError("a\nb\x1b[2J"))

    assert log.take(NOON) == ((logging.ERROR, "web: ValueError: a b[2J\nTraceback (most recent call last):"),)
