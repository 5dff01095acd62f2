"""A node with more pods than a small machine could run.

The Pod objects are on a real API server, and the cgroups and directories are where a kubelet would
put them, but no container runs. Two more emptyDirs stand in for each pod's two layers.
"""

import concurrent.futures
import contextlib
import http.client
import json
import os
import ssl
import subprocess
from collections.abc import Callable, Iterator
from typing import TypedDict

import probe

CLUSTER_DIR = os.environ["CLUSTER_DIR"]
VOLUMES = ("scratch", "layer-1", "layer-2")
BLOCK = 4096
SETTLE_SECONDS = 30  # the agent looks for a container's layer for so long


class Metadata(TypedDict):
    """The part of an object's metadata that is read here."""

    name: str
    uid: str


def api_create(
    connection: http.client.HTTPConnection, path: str, manifest: dict[str, object]
) -> Metadata:
    with open(f"{CLUSTER_DIR}/admin.token") as token:
        headers = {"Authorization": f"Bearer {token.read()}", "Content-Type": "application/json"}
    connection.request("POST", f"/api/v1/{path}", json.dumps(manifest), headers)
    reply = connection.getresponse()
    body = json.load(reply)
    if reply.status != 201:
        raise SystemExit(f"cannot create {path}: {body['message']}")
    metadata: Metadata = body["metadata"]
    return metadata


def pod_manifest(node: str) -> dict[str, object]:
    container = {
        "name": "main",
        "image": "localhost/app:1",
        "env": [{"name": f"SETTING_{i}", "value": "x" * 40} for i in range(20)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    }
    return {
        "metadata": {"generateName": "web-7d9c6b8f54-", "labels": {"app": "web"}},
        "spec": {
            "nodeName": node,
            "automountServiceAccountToken": False,
            "containers": [container],
            "volumes": [{"name": name, "emptyDir": {}} for name in VOLUMES],
        },
    }


class Node:
    def __init__(self, name: str, pods: int, services: int = 30) -> None:
        self.name = name
        self.root = f"/var/{name}"
        self.cgroup_root = f"{probe.cgroup_mount()}/{name}"
        self.scratch_dirs: list[str] = []
        self.leaves = [f"{self.cgroup_root}/system.slice/{i}.service" for i in range(services)]
        context = ssl.create_default_context(cafile=f"{CLUSTER_DIR}/tls.crt")
        api = http.client.HTTPSConnection("127.0.0.1", context=context)
        api_create(api, "nodes", {"metadata": {"name": name}})
        for _ in range(pods):
            self.add_pod(api_create(api, "namespaces/default/pods", pod_manifest(name)))
        for path in *self.leaves, f"{self.root}/state":
            os.makedirs(path)

    def add_pod(self, metadata: Metadata) -> None:
        uid = metadata["uid"]
        volumes = f"{self.root}/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir"
        for name in VOLUMES:
            os.makedirs(f"{volumes}/{name}")
        os.makedirs(f"{self.root}/logs/default_{metadata['name']}_{uid}/main")
        self.scratch_dirs.append(f"{volumes}/scratch")
        for _ in ("sandbox", "main"):
            container = os.urandom(32).hex()
            self.leaves.append(f"{self.cgroup_root}/kubepods/burstable/pod{uid}/{container}")

    def add_files(self, count: int, with_data: bool = False) -> None:
        """The data is a block for each file, allocated and not written: the disk is in memory."""
        share = count // len(self.scratch_dirs)
        if not share:
            return
        job = ["leak", f"--count={share}"]
        if with_data:
            job = ["write", "--fallocate", f"--file-size={BLOCK}", f"--count={share * BLOCK}"]
        command = [os.environ["WORKLOAD"], *job, "--exit"]
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda path: subprocess.check_call([*command, path]), self.scratch_dirs))

    def stir(self) -> None:
        """Gives every cgroup CPU time and an inode, and so an entry in the kernel's maps."""
        probe.run_in_cgroups(
            self.leaves, lambda _: probe.touch(f"{self.root}/state/{os.urandom(8).hex()}")
        )

    @contextlib.contextmanager
    def agent(
        self, until_ready: Callable[[probe.Server], object] = lambda _: None, **more_flags: str
    ) -> Iterator[probe.Server]:
        flags = {
            "node-name": self.name,
            "kubeconfig": f"{CLUSTER_DIR}/agent.conf",
            "enforce": "evict,taint",
            "kubelet-dir": f"{self.root}/kubelet",
            "pod-log-dir": f"{self.root}/logs",
            "cgroup-root": self.cgroup_root,
            "pin-dir": "none",
            "log-level": "warn",
            **more_flags,
        }
        command = [os.environ["NODETALLY"], "run", *(f"--{k}={v}" for k, v in flags.items())]
        with serving(command, 9478, "/healthz") as agent:
            until_ready(agent)
            probe.wait_for(lambda: agent.answers("/readyz"), "the agent")
            self.stir()
            yield agent


@contextlib.contextmanager
def serving(command: list[str], port: int, ready_path: str) -> Iterator[probe.Server]:
    process = subprocess.Popen(command)
    try:
        server = probe.Server(process.pid, port)
        probe.wait_for(lambda: server.answers(ready_path), command[0])
        yield server
    finally:
        process.terminate()
        process.wait()
