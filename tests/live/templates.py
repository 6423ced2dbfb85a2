"""A container with many fields that a server defaults."""

SECRET = {"name": "secret"}
CONTAINER = {
    "name": "app",
    "image": "registry:5000/web",
    "ports": [{"containerPort": 80, "hostPort": 0}],
    "env": [
        {"name": "EMPTY", "value": ""},
        {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
        {"name": "FILE", "valueFrom": {"fileKeyRef": {"volumeName": "emptydir", "path": "env", "key": "K"}}},
        {"name": "MAP", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}},
    ],
    "envFrom": [{"secretRef": SECRET}, {"configMapRef": {"name": "c"}}],
    "resources": {"limits": {"cpu": 0.5, "memory": "1e9"}, "requests": {"cpu": "0.0001"}},
    "livenessProbe": {"httpGet": {"port": 80}, "initialDelaySeconds": 0},
    "readinessProbe": {"grpc": {"port": 81}, "timeoutSeconds": 0},
    "startupProbe": {"tcpSocket": {"port": "http"}},
    "lifecycle": {"preStop": {"httpGet": {"port": 80}}, "postStart": {"sleep": {"seconds": 0}}},
    "securityContext": {"runAsUser": 0, "privileged": False, "capabilities": {}},
    "volumeMounts": [{"name": "secret", "mountPath": "/s", "readOnly": False}],
    "stdin": False,
}
