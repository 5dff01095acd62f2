"""The agent's CPU time for one cgroup made or removed.

An idle agent works only on whole seconds of the monotonic clock. So each change is made between
two, alone, and all that the agent uses until it is asleep again is that change's cost.
"""

import contextlib
import ctypes
import os
import signal
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial

import probe
from agent_node import SETTLE_SECONDS, Node

TARGET_MS = 0.2
ROUNDS = 11
FOLDED = 1000
QUIET = (0.15, 0.98)  # the part of each second in which an idle agent sleeps
CLONE_NEWNS, MS_BIND, MS_REC, MS_PRIVATE, MNT_DETACH = 0x20000, 0x1000, 0x4000, 0x40000, 2

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: str | int | None) -> None:
    if getattr(libc, name)(*(a.encode() if isinstance(a, str) else a for a in arguments)) < 0:
        raise OSError(ctypes.get_errno(), f"{name}{arguments}")


class Container:
    """A process that has an overlay for its root, and waits to be given a cgroup."""

    def __init__(self, node: Node, pod_cgroup: str) -> None:
        name = os.urandom(32).hex()
        self.cgroup = f"{pod_cgroup}/{name}"
        layer, runtime = f"{node.root}/snapshots/{name[:8]}", f"{node.root}/sandboxes/{name}"
        for path in f"{layer}/fs", f"{layer}/work", f"{runtime}/root", f"{runtime}/image":
            os.makedirs(path)
        probe.touch(f"{runtime}/image/hosts")
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self.enter(layer, runtime)
            finally:
                os._exit(1)
        if not os.WIFSTOPPED(os.waitpid(self.pid, os.WUNTRACED)[1]):
            raise SystemExit("cannot start a container")

    @staticmethod
    def enter(layer: str, runtime: str) -> None:
        options = f"lowerdir={runtime}/image,upperdir={layer}/fs,workdir={layer}/work"
        call("unshare", CLONE_NEWNS)
        call("mount", None, "/", None, MS_REC | MS_PRIVATE, None)
        call("mount", "overlay", f"{runtime}/root", "overlay", 0, options)
        call("mount", f"{runtime}/image/hosts", f"{runtime}/root/hosts", None, MS_BIND, None)
        os.chdir(f"{runtime}/root")
        call("pivot_root", ".", ".")
        call("umount2", ".", MNT_DETACH)
        os.kill(os.getpid(), signal.SIGSTOP)

    def start(self) -> None:
        os.mkdir(self.cgroup)
        with open(f"{self.cgroup}/cgroup.procs", "w") as procs:
            procs.write(str(self.pid))

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)


@contextlib.contextmanager
def containers(node: Node, pod_cgroups: list[str]) -> Iterator[list[Container]]:
    with contextlib.ExitStack() as stack:
        made = []
        for cgroup in pod_cgroups:
            made.append(Container(node, cgroup))
            stack.callback(made[-1].kill)
        yield made


def await_quiet(seconds: float) -> None:
    """Returns when the agent is due to sleep for so long."""
    while not QUIET[0] <= time.monotonic() % 1 <= QUIET[1] - seconds:
        time.sleep(0.005)


def cost_ms(agent: probe.Server, changes: list[Callable[[], object]], seconds: float) -> float:
    """The median, over changes that are each given so long."""
    costs = []
    for change in changes:
        await_quiet(seconds)
        before, began = agent.cpu_seconds(), time.monotonic()
        change()
        time.sleep(max(0, seconds - (time.monotonic() - began)))
        costs.append(1000 * (agent.cpu_seconds() - before))
    return statistics.median(costs)


def next_seconds_ms(agent: probe.Server, count: int) -> list[float]:
    """Of the loop's thread alone, as another now and then seeks the layers that these pods lack."""
    readings: list[int] = []
    await_quiet(0.05)
    for _ in range(count + 1):
        time.sleep(1 if readings else 0)
        with open(f"/proc/{agent.pid}/schedstat") as stat:
            readings.append(int(stat.read().split()[0]))
    return [(b - a) / 1e6 for a, b in zip(readings, readings[1:])]


def fold_ms(agent: probe.Server, node: Node) -> float:
    """A removed cgroup is freed some seconds later. It takes many for that to show."""
    idle = statistics.median(next_seconds_ms(agent, 3))
    paths = [f"{node.cgroup_root}/system.slice/{i}.scope" for i in range(FOLDED)]
    steps: list[Callable[[str], None]] = [os.mkdir, os.rmdir]
    for change in steps:
        await_quiet(0.8)
        for path in paths:
            change(path)
            time.sleep(0.0002)
    time.sleep(0.05)
    return sum(used - idle for used in next_seconds_ms(agent, 3)) / FOLDED


def find_ms(node: Node) -> float:
    child = subprocess.Popen(["find", node.cgroup_root, "-type", "d"], stdout=subprocess.DEVNULL)
    usage = os.wait4(child.pid, 0)[2]
    return float(usage.ru_utime + usage.ru_stime) * 1000


def pod_made(node: Node, uid: str, container: Container) -> None:
    os.mkdir(os.path.dirname(container.cgroup))
    node.add_pod({"name": "new", "uid": uid})
    container.start()


def pod_removed(container: Container) -> None:
    os.rmdir(container.cgroup)
    os.rmdir(os.path.dirname(container.cgroup))


def pods_with_layers(agent: probe.Server) -> int:
    inodes = (one for one in agent.series() if one.name == "nodetally_pod_inodes")
    return sum(one.labels["location"] == "layer" and one.value > 0 for one in inodes)


def measure(node: Node, agent: probe.Server) -> dict[str, float]:
    cost = partial(cost_ms, agent)
    scopes = [f"{node.cgroup_root}/system.slice/run-{i}.scope" for i in range(3 * ROUNDS)]
    old_pods = [os.path.dirname(node.leaves[-1 - 2 * i]) for i in range(ROUNDS)]
    uids = [str(uuid.uuid4()) for _ in range(ROUNDS)]
    new_pods = [f"{os.path.dirname(old_pods[0])}/pod{uid}" for uid in uids]
    figures = {
        "outside pods, made": cost([partial(os.mkdir, path) for path in scopes], 0.06),
        "outside pods, removed": cost([partial(os.rmdir, path) for path in scopes], 0.06),
    }
    with containers(node, old_pods) as added, containers(node, new_pods) as first:
        figures["a container, made, and its layer found"] = cost([c.start for c in added], 0.38)
        figures["a pod, made, and its directories found"] = cost(
            [partial(pod_made, node, uid, c) for uid, c in zip(uids, first)], 0.38
        )
        probe.wait_for(lambda: pods_with_layers(agent) == 2 * ROUNDS, "the layers", seconds=10)
    time.sleep(2)
    figures["a container, removed"] = cost([partial(os.rmdir, c.cgroup) for c in added], 0.1)
    figures["a pod, removed"] = cost([partial(pod_removed, c) for c in first], 0.1)
    figures["freeing a removed one, later"] = fold_ms(agent, node)
    figures["find over the tree"] = statistics.median(find_ms(node) for _ in range(3))
    return figures


def changes() -> None:
    columns = []
    for pods in 250, 2500:
        node = Node(f"n{pods}", pods)
        with node.agent() as agent:
            time.sleep(SETTLE_SECONDS)
            columns.append(measure(node, agent))
    print(f"CPU ms for one cgroup, and as a share of find's; the target is {TARGET_MS} ms")
    print(f"  {'':40}{'250 pods':>20}{'2,500 pods':>20}")
    for name in columns[0]:
        cells = (f"{c[name]:.3f} ({c[name] / c['find over the tree']:.2%})" for c in columns)
        print(f"  {name:40}", *(f"{cell:>20}" for cell in cells), sep="")
