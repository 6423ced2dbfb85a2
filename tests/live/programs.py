"""Running the example controller beside a test."""

import re
import signal
import sys
from contextlib import contextmanager

from tests.helpers import EXAMPLES
from tests.live.control_plane import running


@contextmanager
def stopping_cleanly(command, folder, **options):
    with running(command, folder / "log", **options) as process:
        yield process
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert not re.search("ERROR|Traceback", log := (folder / "log").read_text()), log


def controller(here, folder, *flags):
    return stopping_cleanly(
        [sys.executable, EXAMPLES / "controller.py", "--kubeconfig", here.plane.kubeconfig, *flags], folder
    )
