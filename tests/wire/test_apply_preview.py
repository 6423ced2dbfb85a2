"""What a live object becomes when a manifest is applied to it."""

import json
import lzma

import reconcile
from reconcile.testing import machine_deployment
from reconcile.wire.templates.stored import stored_template
from tests.helpers import ROOT, annotated, machine_template
from tests.simulation.builders import LAST_APPLIED


def test_previews_agree_with_every_recorded_apply():
    with lzma.open(ROOT / "tests" / "data" / "apply.jsonl.xz", "rt") as lines:
        cases = [json.loads(line) for line in lines]
    assert len(cases) == 704
    for case in cases:
        preview, stored = (
            reconcile.load(each).workloads[0] for each in ([case["live"], case["manifest"]], case["after"])
        )
        assert stored_template(preview) == stored_template(stored), case["id"]
        assert reconcile.dump(preview)["spec"] | {"template": None} == reconcile.dump(stored)["spec"] | {
            "template": None
        }


def test_a_machine_deployment_keeps_its_size_in_either_api_version():
    applied = annotated({LAST_APPLIED: '{"spec": {"replicas": 3}}'})
    for version in ("v1beta2", "v1beta1"):
        spec = {"clusterName": "main", "template": machine_template("m6", version)}
        wanted = {
            "apiVersion": f"cluster.x-k8s.io/{version}",
            "kind": "MachineDeployment",
            "metadata": {"name": "workers"},
            "spec": spec,
        }
        (preview,) = reconcile.load(
            [machine_deployment("workers", replicas=3, patch=applied), wanted]
        ).workloads
        assert (preview.spec.replicas, preview.spec.template.spec.infrastructure_ref.name) == (3, "m6")
