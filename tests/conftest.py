import io
import os

import pytest
from hypothesis import HealthCheck, settings

from reconcile.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _refuse_skip(report):
    if report.skipped and os.environ.get("RECONCILE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"a skip is a failure here: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


@pytest.fixture
def run_command(capsys, monkeypatch):
    """Run `reconcile` in this process, check its exit status, and return what it printed."""

    def run(*arguments, stdin="", status=0):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            result = main([str(each) for each in arguments])
        except SystemExit as end:
            result = end.code
        printed = capsys.readouterr()
        assert result == status, printed.err
        return printed

    return run
