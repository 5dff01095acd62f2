"""The Nodes, pods and ReplicaSets of bench/taints, on the real API server."""

import contextlib
import http.client
import json
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from taints_trace import NODE_CPUS, NODE_GIB, NODES

CLUSTER_DIR = os.environ["CLUSTER_DIR"]
LOAD = "example.com/load"  # in thousandths of a CPU
PODS = "/api/v1/namespaces/default/pods"
REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
POOL_LABEL = "example.com/pool"
ZONE_LABEL = "topology.kubernetes.io/zone"
PATIENCE_S = 120


def wait_for(what: str, is_true: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not is_true():
        if time.monotonic() > deadline:
            raise SystemExit(f"waited {PATIENCE_S} s in vain for {what}")
        time.sleep(0.2)


def pod_spec(cpus: float, gib: float, load: float, **more: object) -> dict[str, object]:
    limits = {LOAD: str(round(load * 1000))}
    requests = {"cpu": f"{round(cpus * 1000)}m", "memory": f"{round(gib * 1024)}Mi"}
    resources = {"requests": requests | limits, "limits": limits}
    return {
        "containers": [{"name": "main", "image": "localhost/app:1", "resources": resources}],
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,  # there is no kubelet to confirm a deletion
        **more,
    }


def load_taints(node: Any) -> frozenset[str]:
    keys = (taint["key"] for taint in node["spec"].get("taints", []))
    return frozenset(key for key in keys if key.startswith("nodetally/over"))


class Cluster:
    """One connection, as the administrator."""

    def __init__(self) -> None:
        tls = ssl.create_default_context(cafile=f"{CLUSTER_DIR}/tls.crt")
        self.connection = http.client.HTTPSConnection("127.0.0.1", timeout=PATIENCE_S, context=tls)
        with open(f"{CLUSTER_DIR}/admin.token") as token:
            self.headers = {"Authorization": f"Bearer {token.read()}"}

    def send(self, method: str, path: str, body: object = None) -> http.client.HTTPResponse:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = self.headers | {"Content-Type": f"application/{kind}"}
        self.connection.request(method, path, json.dumps(body) if body else None, headers)
        reply = self.connection.getresponse()
        if reply.status >= 300:
            raise SystemExit(f"{method} {path} answered {reply.status}: {reply.read()!r}")
        return reply

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.load(self.send(method, path, body))

    def nodes_create(self) -> None:
        room = {"cpu": NODE_CPUS, "memory": f"{NODE_GIB}Gi", "pods": 110, LOAD: NODE_CPUS * 1000}
        for name in NODES:
            self.call("POST", "/api/v1/nodes", {
                "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
                "status": {"capacity": room, "conditions": [{"type": "Ready", "status": "True"}]},
            })

    def node_patch(self, name: str, patch: object) -> None:
        self.call("PATCH", f"/api/v1/nodes/{name}", patch)

    def tainted(self) -> set[str]:
        nodes = self.call("GET", "/api/v1/nodes")["items"]
        return {node["metadata"]["name"] for node in nodes if load_taints(node)}

    def replica_set_create(self, name: str, replicas: int, spec: object) -> str:
        """Returns its UID."""
        labels = {"set": name}
        template = {"metadata": {"labels": labels}, "spec": spec}
        wanted = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        made = self.call("POST", REPLICA_SETS, {"metadata": {"name": name}, "spec": wanted})
        return str(made["metadata"]["uid"])

    def clear(self) -> None:
        """Leaves the bare Nodes. No agent may be running."""
        for path in REPLICA_SETS, PODS, LEASES:
            self.call("DELETE", path)
        for name in NODES:
            labels = dict.fromkeys([POOL_LABEL, ZONE_LABEL])
            self.node_patch(name, {"metadata": {"labels": labels}, "spec": {"taints": None}})

    @contextlib.contextmanager
    def watch(self, path: str, query: str = "") -> Iterator[Iterator[Any]]:
        """The changes from now on, over a connection of their own."""
        version = self.call("GET", f"{path}?limit=1")["metadata"]["resourceVersion"]
        watcher = Cluster()
        reply = watcher.send(
            "GET", f"{path}?watch=true&timeoutSeconds=864000&resourceVersion={version}&{query}")
        try:
            yield (json.loads(line) for line in reply)
        finally:
            socket.socket.shutdown(watcher.connection.sock, socket.SHUT_RDWR)  # ends a reader

    @contextlib.contextmanager
    def bindings(self) -> Iterator[Iterator[tuple[str, str]]]:
        """Each pod that gets a node from now on, and that node."""
        with self.watch(PODS, "fieldSelector=spec.nodeName!=") as events:
            pods = (event["object"] for event in events if event["type"] == "ADDED")
            yield ((pod["metadata"]["name"], pod["spec"]["nodeName"]) for pod in pods)


class TaintCounts:
    """Follows every state of every Node, in the API server's order, while it is entered."""

    def __init__(self, cluster: Cluster) -> None:
        nodes = cluster.call("GET", "/api/v1/nodes")["items"]
        self.taints = {node["metadata"]["name"]: load_taints(node) for node in nodes}
        self.changes = 0  # writes that changed a node's load taints
        self.most = sum(map(bool, self.taints.values()))  # nodes that were tainted at once
        self.watch = cluster.watch("/api/v1/nodes")

    def follow(self, events: Iterator[Any]) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            for event in events:
                name, taints = event["object"]["metadata"]["name"], load_taints(event["object"])
                self.changes += taints != self.taints[name]
                self.taints[name] = taints
                self.most = max(self.most, sum(map(bool, self.taints.values())))

    def __enter__(self) -> "TaintCounts":
        self.thread = threading.Thread(target=self.follow, args=[self.watch.__enter__()])
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.thread.is_alive():
            raise SystemExit("the watch of the Nodes ended early, so the counts are wrong")
        self.watch.__exit__(None, None, None)
        self.thread.join()
