"""A made-up cluster whose objects have the size and shape of a cloud cluster's.

Objects are rendered once and stamped out by replacing words, since there are gigabytes of them.
"""

import json
import textwrap
from collections.abc import Iterable, Iterator
from typing import IO

PODS_PER_NODE = 30
WHEN = "2025-01-01T00:00:00Z"
DIGEST = "sha256:" + "0123456789abcdef" * 4
UID = "00000000-0000-4000-8000-SERIAL"

Object = dict[str, object]  # to be written as JSON


def conditions(*kinds: str) -> list[Object]:
    return [
        {"lastProbeTime": None, "lastTransitionTime": WHEN, "status": "True", "type": kind}
        for kind in kinds
    ]


def node() -> Object:
    room = {"cpu": "15890m", "ephemeral-storage": "95551679124", "hugepages-1Gi": "0",
            "hugepages-2Mi": "0", "memory": "61838028Ki", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "annotations": {f"node.example.com/note-{i}": "x" * 60 for i in range(6)},
            "creationTimestamp": WHEN,
            "labels": {f"node.example.com/label-{i}": f"value-of-label-{i}" for i in range(30)},
            "name": "node-NODE",
            "resourceVersion": "SERIAL",
            "uid": UID,
        },
        "spec": {"podCIDR": "10.0.0.0/24", "providerID": "cloud:///zone-a/NODE"},
        "status": {
            "allocatable": room,
            "capacity": room,
            "conditions": conditions("Ready", "KernelHealthy", "RuntimeHealthy", "NetworkHealthy"),
            "images": [
                {"names": [f"example.com/app-{i}@{DIGEST}", f"example.com/app-{i}:1"],
                 "sizeBytes": 10**8}
                for i in range(50)
            ],
        },
    }


def container(name: str, requests: dict[str, str]) -> tuple[Object, Object]:
    """Its entries in the spec and in the status."""
    resources = {"limits": {"memory": "2Gi"}, "requests": requests}
    mounts = [{"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "token"}]
    common = {"image": f"example.com/{name}:1", "name": name, "resources": resources,
              "volumeMounts": mounts}
    probe = {"failureThreshold": 3, "httpGet": {"path": "/healthz", "port": 8080},
             "periodSeconds": 10}
    spec = {
        "env": [{"name": f"SETTING_{i}", "value": f"the value of setting {i}"} for i in range(8)],
        "livenessProbe": probe,
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "readinessProbe": probe,
        "terminationMessagePath": "/dev/termination-log",
    }
    status = {
        "allocatedResources": requests,
        "containerID": f"containerd://{DIGEST}",
        "imageID": f"example.com/{name}@{DIGEST}",
        "ready": True,
        "state": {"running": {"startedAt": WHEN}},
    }
    return {**common, **spec}, {**common, **status}


def pod() -> Object:
    specs, statuses = zip(
        container("app", {"cpu": "MILLIm", "memory": "1Gi"}),
        container("proxy", {"cpu": "100m", "memory": "128Mi"}),
    )
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "annotations": {f"example.com/note-{i}": "x" * 60 for i in range(4)},
            "creationTimestamp": WHEN,
            "labels": {f"example.com/label-{i}": f"value-{i}" for i in range(8)},
            "name": "app-SERIAL",
            "namespace": "production",
            "ownerReferences": [
                {"controller": True, "kind": "ReplicaSet", "name": "app", "uid": UID}
            ],
            "resourceVersion": "SERIAL",
            "uid": UID,
        },
        "spec": {
            "containers": specs,
            "nodeName": "node-NODE",
            "tolerations": [
                {"effect": "NoExecute", "key": f"node.kubernetes.io/{key}", "operator": "Exists"}
                for key in ("not-ready", "unreachable")
            ],
            "volumes": [
                {"name": "token",
                 "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
            ],
        },
        "status": {
            "conditions": conditions("PodReadyToStartContainers", "Initialized", "Ready",
                                     "ContainersReady", "PodScheduled"),
            "containerStatuses": statuses,
            "phase": "Running",
            "qosClass": "Burstable",
        },
    }


def stamp(template: str, serials: Iterable[int], nodes: int) -> Iterator[str]:
    """Every second node is too full for one more CPU."""
    for serial in serials:
        text = template.replace("SERIAL", f"{serial:012}").replace("NODE", f"{serial % nodes:05}")
        yield text.replace("MILLI", "400" if serial % 2 else "200")


def save(file: IO[str], nodes: int) -> None:
    """As `kubectl get nodes,pods -A -o json` prints it."""
    separator = '{\n    "apiVersion": "v1",\n    "items": [\n'
    for sample, count in (node(), nodes), (pod(), nodes * PODS_PER_NODE):
        template = textwrap.indent(json.dumps(sample, indent=4, sort_keys=True), " " * 8)
        for text in stamp(template, range(count), nodes):
            file.write(separator + text)
            separator = ",\n"
    file.write('\n    ],\n    "kind": "List"\n}\n')
    file.flush()


def page(of_pods: bool, start: int, limit: int, nodes: int) -> bytes:
    """As the API server sends it."""
    sample, count = (pod(), nodes * PODS_PER_NODE) if of_pods else (node(), nodes)
    end = min(start + limit, count)
    metadata = json.dumps({"resourceVersion": "1", "continue": str(end) if end < count else ""})
    items = ",".join(stamp(json.dumps(sample, separators=(",", ":")), range(start, end), nodes))
    return f'{{"metadata":{metadata},"items":[{items}]}}'.encode()
