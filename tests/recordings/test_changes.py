"""Changes that were applied to a real cluster, against what `reconcile check` says of them beforehand."""

import json
import lzma

import pytest

from tests.helpers import ROOT

CHANGES = [
    json.loads(line)
    for line in lzma.decompress((ROOT / "tests/data/changes.jsonl.xz").read_bytes()).splitlines()
]


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change["name"])
def test_the_verdict_is_what_really_happened(change, run_command):
    really, flags = change["really"], ["-n", change["name"], *["--prune"] * change["prune"], "-o", "json"]
    status = 2 if really["outcome"] == "refused" else int(change["fails"])
    source = json.dumps(change["dump"] + change["manifests"])

    report = json.loads(run_command("check", "-", *flags, stdin=source, status=status).out)

    kinds = {finding["kind"] for verdict in report["verdicts"] for finding in verdict["findings"]}
    assert ("stuck" in kinds, bool(report["refused"])) == (really["outcome"] == "stuck", status == 2)
    assert "budget" in kinds or not really["brokenBudgets"]
