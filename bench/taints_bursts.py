"""Bursts of new pods, which all land before a node's load can show what they use.

The real ReplicaSet controller makes them: 30 at once, and then 20 a second. Beforehand, pods
request 40% of each node, so the scheduler sees no difference between hot and cool ones.
"""

import collections
import dataclasses
import itertools
import time

import taints_agents
from taints_agents import Arm
from taints_cluster import (LEASES, PODS, POOL_LABEL, ZONE_LABEL, Cluster, TaintCounts, pod_spec,
                            wait_for)
from taints_trace import HOT_PERCENT, NODE_CPUS, NODE_GIB, NODES

COOL = 45
POD_CPUS = 0.5
SETTLE_S = 200  # on the agents' clock: longer than any of their waits
REQUESTED = 0.4


@dataclasses.dataclass
class Burst:
    about: str
    hot: list[int]  # the load of the first nodes, in percent. The others are COOL
    pool: int  # the pods select so many nodes, from the first
    pods: int
    ratio: float = 1  # of their load to their request
    hot_elsewhere: int = 0  # so many nodes outside the pool are hot too
    label: str = POOL_LABEL  # that the pods select


BURSTS = {
    "fleet": Burst("the whole fleet, with 7 hot and the cap full", [82] * 7, 20, 150),
    "fleet-warm": Burst("the same, with the 7 at 72%", [72] * 7, 20, 150),
    "pool": Burst("a pool of 5 with 4 hot", [82] * 4, 5, 20),
    "pool-full": Burst("the same, with the cap full", [82] * 4, 5, 20, hot_elsewhere=5),
    "pool-warm": Burst("a pool of 6 with 5 at 72%, and pods that use 1.5 times their request",
                       [72] * 5, 6, 18, ratio=1.5),
    "pool-peak": Burst("a pool of 6 with 2 at 95% and 3 at 72%", [95] * 2 + [72] * 3, 6, 18),
    "pool-half": Burst("a pool of 6 with 3 hot", [82] * 3, 6, 18),
    "spread": Burst("a pool of 5 with 4 hot", [82] * 4, 5, 4),
    "zone": Burst("a zone of 5 with 4 hot", [82] * 4, 5, 20, label=ZONE_LABEL),
}


def has_settled(cluster: Cluster) -> bool:
    def state() -> tuple[object, set[str]]:
        return cluster.call("GET", LEASES)["items"], cluster.tainted()

    before = state()
    time.sleep(SETTLE_S / taints_agents.SPEED)
    return bool(before[0]) and state() == before


def prepare(cluster: Cluster, burst: Burst, arm: Arm) -> dict[str, float]:
    """Loads the nodes, and lets the hot ones take their taints. Returns each node's load."""
    percents: dict[str, float] = dict.fromkeys(NODES, COOL)
    percents.update(zip(NODES, burst.hot))
    percents.update(dict.fromkeys(NODES[burst.pool:][:burst.hot_elsewhere], max(burst.hot)))
    cluster.clear()
    for node in NODES[:burst.pool]:
        cluster.node_patch(node, {"metadata": {"labels": {burst.label: "chosen"}}})
    for node, percent in percents.items():
        spec = pod_spec(REQUESTED * NODE_CPUS, REQUESTED * NODE_GIB, percent / 100 * NODE_CPUS,
                        nodeName=node)
        cluster.call("POST", PODS, {"metadata": {"name": f"base-{node}"}, "spec": spec})
    for nodes in NODES[:burst.pool], NODES[burst.pool:]:  # the pool comes first to the slots
        over = [node for node in nodes if arm.program and percents[node] > arm.threshold()]
        if over:
            # The next agents, on the real clock, adopt the taints that these have settled on.
            with taints_agents.running(arm, over, speed=taints_agents.SPEED):
                wait_for("the hot nodes' taints", lambda: has_settled(cluster))
    return percents


def play(cluster: Cluster, burst: Burst, arm: Arm) -> str:
    percents = prepare(cluster, burst, arm)
    pool = NODES[:burst.pool]
    spec = pod_spec(POD_CPUS, 1, POD_CPUS * burst.ratio, nodeSelector={burst.label: "chosen"})

    with taints_agents.running(arm, pool), TaintCounts(cluster) as counts:
        before = counts.most
        with cluster.bindings() as bindings:
            began = time.monotonic()
            cluster.replica_set_create("burst", burst.pods, spec)
            landed = collections.Counter(node for _, node in itertools.islice(bindings, burst.pods))
            seconds = time.monotonic() - began
    if landed.total() != burst.pods:
        raise SystemExit("the watch of the pods ended early")
    after = [percents[node] + 100 * landed[node] * POD_CPUS * burst.ratio / NODE_CPUS
             for node in pool]
    return (f"{max(after):12.0f}% {sum(p > HOT_PERCENT for p in after):10} "
            f"{max(landed.values()):14} {before:15} {counts.most:5} {seconds:8.1f}")


def run(cluster: Cluster, names: list[str], arms: list[Arm]) -> None:
    print(f"\n{'':12} {'hottest after':>13} {f'over {HOT_PERCENT}%':>10} {'most on a node':>14} "
          f"{'tainted before':>15} {'most':>5} {'seconds':>8}")
    for name in names:
        print(f"{name}: {BURSTS[name].pods} pods; {BURSTS[name].about}")
        for arm in arms:
            print(f"  {arm.name:10} {play(cluster, BURSTS[name], arm)}")
