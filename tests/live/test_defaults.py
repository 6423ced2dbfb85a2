"""Our table of the pod template's fields and defaults, against the server's own schema and dry runs."""

import pytest

import reconcile
from reconcile import testing
from reconcile.wire import apply_merge
from reconcile.wire.templates.schema import TYPES
from reconcile.wire.templates.stored import stored_form
from tests.live.templates import CONTAINER, SECRET

FIELDS = [
    {"path": "name", "fieldRef": {"fieldPath": "metadata.name"}},
    {"path": "cpu", "resourceFieldRef": {"containerName": "app", "resource": "limits.cpu"}},
]
VOLUMES = {
    "awsElasticBlockStore": {"volumeID": "v", "partition": 0, "readOnly": False},
    "azureDisk": {"diskName": "d", "diskURI": "https://a.blob.core.windows.net/c/d.vhd"},
    "azureFile": {"secretName": "s", "shareName": "s"},
    "cephfs": {"monitors": ["m"]},
    "cinder": {"volumeID": "v"},
    "configMap": {"name": "c", "items": [], "optional": False},
    "csi": {"driver": "d.example.com", "readOnly": False, "volumeAttributes": {"empty": ""}},
    "downwardAPI": {"items": FIELDS},
    "emptyDir": {"sizeLimit": "1024Mi", "medium": ""},
    "ephemeral": {
        "volumeClaimTemplate": {
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": "",
                "resources": {"requests": {"storage": 1e9}},
            }
        }
    },
    "fc": {"targetWWNs": ["w"], "lun": 0},
    "flexVolume": {"driver": "a/b"},
    "flocker": {"datasetName": "d"},
    "gcePersistentDisk": {"pdName": "p"},
    "gitRepo": {"repository": "r"},
    "glusterfs": {"endpoints": "e", "path": "p"},
    "hostPath": {"path": "/p"},
    "image": {"reference": "data"},
    "iscsi": {"targetPortal": "127.0.0.1", "iqn": "iqn.2001-04.com.example:disk", "lun": 0},
    "nfs": {"server": "s", "path": "/p"},
    "persistentVolumeClaim": {"claimName": "c"},
    "photonPersistentDisk": {"pdID": "p"},
    "portworxVolume": {"volumeID": "v"},
    "projected": {
        "sources": [
            {"serviceAccountToken": {"path": "token"}},
            {"downwardAPI": {"items": FIELDS}},
            {"secret": SECRET},
        ]
    },
    "quobyte": {"registry": "r:1", "volume": "v"},
    "rbd": {"monitors": ["m"], "image": "i"},
    "scaleIO": {"gateway": "g", "system": "s", "secretRef": SECRET, "volumeName": "v"},
    "secret": {"secretName": "s"},
    "storageos": {"volumeName": "v"},
    "vsphereVolume": {"volumePath": "p"},
}
POD = {
    "serviceAccount": "runner",
    "automountServiceAccountToken": False,
    "hostNetwork": False,
    "affinity": {},
    "nodeSelector": {},
    "imagePullSecrets": [SECRET],
    "tolerations": [{"operator": "Exists", "value": ""}],
    "containers": [CONTAINER],
    "initContainers": [
        {"name": f"init-{number}", "image": image}
        for number, image in enumerate(
            ["a", "a:latest", "a:1", f"a@sha256:{'0' * 64}", f"a:latest@sha256:{'0' * 64}", "Upper", " "]
        )
    ],
    "volumes": [
        {"name": "bare"},
        *({"name": name.lower(), name: source} for name, source in VOLUMES.items()),
    ],
}


@pytest.fixture(scope="module")
def schemas(plane):
    served = plane.call("GET", "/openapi/v3/apis/apps/v1")["components"]["schemas"]
    return {
        name.rpartition(".")[2].replace("VolumeSource", "Volume"): schema for name, schema in served.items()
    }


def spelled_out(value, type_name):
    """Each type and field that a stored form uses."""
    if type_name.startswith("["):
        return {pair for item in value for pair in spelled_out(item, type_name[1:-1])}
    fields = TYPES.get(type_name, {})
    return {
        pair
        for name in fields
        if name in value
        for pair in {(type_name, name), *spelled_out(value[name], fields[name].type)}
    }


def test_the_table_has_just_the_fields_of_the_servers_schema(schemas):
    ours = {name: set(fields) for name, fields in TYPES.items() if name != "ObjectMeta"}

    assert ours == {name: set(schemas[name]["properties"]) for name in ours}


def test_defaults_agree_with_a_dry_run_of_every_volume_source_and_defaulted_field(here, schemas):
    manifest = testing.deployment(patch={"spec": {"template": {"spec": POD}}})
    unstored = {**manifest, "metadata": {"name": "web"}}
    stored = here.plane.call(
        "POST", here.path("deployments") + "?dryRun=All&fieldValidation=Strict", unstored
    )
    ours, theirs = (
        stored_form(reconcile.load(each).workloads[0].spec.template) for each in (manifest, stored)
    )

    assert ours == theirs
    # Agreeing because we fill in on both sides what the server does not would prove nothing.
    assert spelled_out(ours, "PodTemplateSpec") <= spelled_out(stored["spec"]["template"], "PodTemplateSpec")
    assert set(VOLUMES) == set(schemas["Volume"]["properties"]) - {"name"}
    defaulted = {
        (name, field)
        for name, fields in TYPES.items()
        for field in fields
        if schemas[name]["properties"][field].get("default") or fields[field].default is not None
    }
    assert defaulted <= spelled_out(ours, "PodTemplateSpec")


def test_our_merge_keys_are_the_servers(plane):
    schemas = plane.call("GET", "/openapi/v3/apis/apps/v1")["components"]["schemas"]
    client, server, retaining, atomic = {}, {}, set(), set()

    def walk(schema):
        for name, field in schema.get("properties", {}).items():
            item = field.get("items", field)
            below = schemas.get(item.get("allOf", [item])[0].get("$ref", "").rpartition("/")[2], {})
            if key := field.get("x-kubernetes-patch-merge-key"):
                assert client.setdefault(name, (key,)) == (key,)
            if keys := tuple(field.get("x-kubernetes-list-map-keys", ())):
                assert server.setdefault(name, keys) == keys
            if "retainKeys" in field.get("x-kubernetes-patch-strategy", ""):
                retaining.add(name)
            if "items" not in field and "atomic" in (
                field.get("x-kubernetes-map-type"),
                below.get("x-kubernetes-map-type"),
            ):
                atomic.add(name)
            elif keys or "items" not in field:  # No merge looks into any other list.
                walk(below)

    walk(schemas["io.k8s.api.apps.v1.DeploymentSpec"])
    assert (client, server, retaining, atomic) == (
        apply_merge.CLIENT_KEYS,
        apply_merge.SERVER_KEYS,
        apply_merge.RETAINING,
        apply_merge.ATOMIC,
    )
