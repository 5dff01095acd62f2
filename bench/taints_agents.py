"""The real agents of bench/taints."""

import collections
import contextlib
import dataclasses
import datetime
import json
import os
import re
import shlex
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from typing import Any

from taints_cluster import CLUSTER_DIR, LOAD, wait_for

SETTINGS = ("taint-high", "taint-severe", "taint-after", "taint-clear-after", "taint-margin",
            "max-tainted")
SPEED = int(os.environ.get("TAINTS_SPEED", 60))
NODEFS = "/run"  # a tmpfs, which is not counted: that nearly halves the agents' CPU time


@dataclasses.dataclass
class Arm:
    name: str
    program: str = ""  # empty for no agent
    flags: Sequence[str] = ()

    def threshold(self) -> float:
        """Of --taint-high, in percent."""
        return float(re.findall(r"--taint-high=\S*?>([\d.]+)%", " ".join(self.flags))[0])


def defaults_of(program: str) -> dict[str, str]:
    text = subprocess.check_output([program, "run", "--help"], text=True)
    found = {}
    for name in SETTINGS:
        match = re.search(rf"^ +--{name}=.*?Default: (\S+)", text, re.M | re.S)
        if not match:
            raise SystemExit(f"{program} run --help gives no default for --{name}")
        found[name] = match[1]
    return found


def arm_named(name: str) -> Arm:
    """Its rules on cpu.usage are turned into rules on the resource that stands for the load."""
    if name == "none":
        return Arm(name)
    if name not in ("released", "first-come", "current"):
        raise SystemExit(f"there is no arm '{name}'; see bench/taints --help")
    current, released = os.environ["NODETALLY"], os.environ["RELEASED"]
    settings = defaults_of(released if name == "released" else current)
    for flag in shlex.split(os.environ.get("TAINTS_FLAGS", "")) if name != "released" else []:
        key, _, value = flag.removeprefix("--").partition("=")
        settings[key] = value
    flags = [f"--{key}={value}" for key, value in settings.items()]
    print(f"{name}: {' '.join(flags)}")
    flags = [flag.replace("cpu.usage", f"requests.{LOAD}") for flag in flags]
    if name == "current":
        return Arm(name, current, [*flags, "--count-bytes=false"])  # which saves CPU time
    return Arm(name, released, flags)


def kubeconfig_of(node: str) -> str:
    """The user whose requests are audited, in a group that tells this node's agent apart."""
    path = f"{CLUSTER_DIR}/agent-{node}"
    if not os.path.exists(f"{path}.conf"):
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", f"/CN=nodetally/O=system:masters/O=agent-{node}",
             "-CA", "tls.crt", "-CAkey", "tls.key",
             "-keyout", f"{path}.key", "-out", f"{path}.crt"],
            cwd=CLUSTER_DIR, check=True, capture_output=True)
        server = {"server": "https://127.0.0.1", "certificate-authority": f"{CLUSTER_DIR}/tls.crt"}
        user = {"client-certificate": f"{path}.crt", "client-key": f"{path}.key"}
        with open(f"{path}.conf", "w") as file:
            json.dump({
                "clusters": [{"name": "it", "cluster": server}],
                "users": [{"name": "it", "user": user}],
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "current-context": "it",
            }, file)
    return f"{path}.conf"


def faster_clock(speed: int, since: float) -> dict[str, str]:
    """The environment for it. All that are given the same `since` agree on the time."""
    if speed == 1:
        return {}
    library = subprocess.check_output(["faketime", "-f", "+0", "printenv", "LD_PRELOAD"], text=True)
    return {
        "LD_PRELOAD": f"{os.environ['CLOCK_LIBRARY']} {library.strip()}",
        "FAKETIME": f"+{(time.monotonic() - since) * (speed - 1):.0f} x{speed}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "0",
        "NO_FAKE_STAT": "1",
        "TAINTS_SPEED": str(speed),
    }


def address_of(node: str) -> str:
    return f"127.0.0.1:{9500 + int(node[1:])}"


def log_of(arm: Arm) -> str:
    return f"{CLUSTER_DIR}/log/agent-{arm.name}"


def reads_load(arm: Arm, node: str, agent: subprocess.Popen[bytes]) -> bool:
    if agent.poll() is not None:
        raise SystemExit(f"the agent of {node} has ended: {read_from(log_of(arm), 0)[-1]}")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://{address_of(node)}/metrics", timeout=30) as page:
            return f'signal_available{{signal="requests.{LOAD}"}} 1' in page.read().decode()
    except OSError:
        return False


@contextlib.contextmanager
def running(arm: Arm, nodes: Sequence[str], speed: int = 1) -> Iterator[None]:
    """Is entered once each agent has read its node's load."""
    agents, since = {}, time.monotonic()
    try:
        for node in nodes if arm.program else []:
            with open(log_of(arm), "a") as log:
                agents[node] = subprocess.Popen(
                    [arm.program, "run", f"--node-name={node}", "--enforce=taint", "--pin-dir=none",
                     f"--kubeconfig={kubeconfig_of(node)}", f"--listen={address_of(node)}",
                     f"--nodefs={NODEFS}", *arm.flags],
                    stderr=log, env=os.environ | faster_clock(speed, since))
        for node, agent in agents.items():
            wait_for(f"the agent of {node}", lambda: reads_load(arm, node, agent))
        yield
        for node, agent in agents.items():
            if agent.poll() is not None:
                raise SystemExit(f"the agent of {node} ended with status {agent.returncode}")
    finally:
        for agent in agents.values():
            agent.terminate()
        for agent in agents.values():
            agent.wait()


def read_from(path: str, offset: int) -> list[str]:
    """The whole lines."""
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read().decode(errors="replace").split("\n")[:-1]


class Logs:
    """What the agents do from now on."""

    def __init__(self, arm: Arm) -> None:
        self.own, self.audit = log_of(arm), f"{CLUSTER_DIR}/log/audit"
        self.marks = {path: os.path.getsize(path) for path in (self.own, self.audit)}

    def failures(self) -> list[str]:
        return [line for line in read_from(self.own, self.marks[self.own])
                if re.search(r"cannot (watch|list|count|manage)|--max-tainted needs", line)]

    def requests(self) -> Iterator[Any]:
        """But watches."""
        entries = map(json.loads, read_from(self.audit, self.marks[self.audit]))
        return (entry for entry in entries if entry["verb"] != "watch")

    def most_writes(self, resource: str = "") -> int:
        """Of any one agent, refused ones too."""
        writes: collections.Counter[str] = collections.Counter()
        for entry in self.requests():
            is_write = entry["verb"] not in ("get", "list")
            if is_write and resource in ("", entry["objectRef"]["resource"]):
                writes.update(g for g in entry["user"]["groups"] if g.startswith("agent-"))
        return max(writes.values(), default=0)

    def answer_s(self) -> float:
        """The real time in which the API server answered 19 requests in 20."""
        def at(text: str) -> float:
            return datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%fZ").timestamp()

        took_s = [at(entry["stageTimestamp"]) - at(entry["requestReceivedTimestamp"])
                  for entry in self.requests()]
        return statistics.quantiles(took_s, n=20)[-1] if len(took_s) > 1 else 0
