"""Canaries for an ordinary Deployment, on a cluster whose own Deployment controller runs.

    python canary_deployment.py manifests | kubectl apply -f -
    python canary_deployment.py --kubeconfig FILE

A CanaryDeployment runs the pods of the Deployment that its `workloadRef` names, which stays at 0 replicas.
"""

import json
import sys

import reconcile
from reconcile.controller import crd, role

TAKEN = (
    "selector",
    "template",
    "minReadySeconds",
    "progressDeadlineSeconds",
    "revisionHistoryLimit",
    "paused",
)


def as_deployment(resource, get):
    spec = resource["spec"]
    source = get("Deployment", spec["workloadRef"]["name"])["spec"]
    strategy = {**source.get("strategy", {}), **spec.get("strategy", {})}
    return {name: source.get(name) for name in TAKEN} | {
        "replicas": spec.get("replicas", 1),
        "strategy": strategy,
    }


CANARY_DEPLOYMENT = reconcile.Kind(
    "example.com/v1", "CanaryDeployment", "canarydeployments", derive=as_deployment, reads=["Deployment"]
)
SCHEMA = {
    "type": "object",
    "required": ["workloadRef"],
    "properties": {
        "workloadRef": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
        "replicas": {"type": "integer", "format": "int32", "minimum": 0, "default": 1},
        "strategy": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    },
}

if __name__ == "__main__" and sys.argv[1:] == ["manifests"]:
    print(
        json.dumps(crd(CANARY_DEPLOYMENT, SCHEMA)),
        json.dumps(role("canary-deployments", [CANARY_DEPLOYMENT])),
    )
elif __name__ == "__main__":
    from controller import main

    main([CANARY_DEPLOYMENT])
