"""Plays the scenarios of bench/taints, inside the cluster's namespaces."""

import dataclasses
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import taints_agents
import taints_bursts
import taints_trace
from taints_agents import SPEED, Arm
from taints_cluster import PODS, ZONE_LABEL, Cluster, TaintCounts, pod_spec
from taints_trace import HOT_PERCENT, NODES, WARM_UP_S, Pod

HOURS = float(os.environ.get("TAINTS_HOURS", 3))
UNTIL_S = WARM_UP_S + HOURS * 3600
MEAN_PERCENT = float(os.environ.get("TAINTS_LOAD", 60))
ZONES = int(os.environ.get("TAINTS_ZONES", 1))
SEEDS = [int(seed) for seed in os.environ.get("TAINTS_SEEDS", "1 2 3").split()]

# On the faster clock, for 19 in 20. An agent whose list of pods takes longer is blind meanwhile.
MAX_LATE_S = 30
MAX_ANSWER_S = 5
HOPELESS_S = 900  # for any one pod
TOO_SLOW = "This machine does not keep up, so no figure is to be trusted. Lower TAINTS_SPEED."


@dataclasses.dataclass
class Result:
    heat: taints_trace.Heat
    changes: int = 0
    most_tainted: int = 0
    writes: int = 0  # of the busiest agent
    lease_writes: int = 0
    late_s: float = 0  # until a pod was bound
    answer_s: float = 0  # to an agent's request
    failures: list[str] = dataclasses.field(default_factory=list)


class Player:
    """Plays the ReplicaSet controller's part, one pod at a time, so that each arm has one order."""

    def __init__(self, cluster: Cluster, bindings: Iterator[tuple[str, str]]) -> None:
        self.cluster, self.bindings = cluster, bindings
        self.uids: dict[str, str] = {}  # of the ReplicaSets
        self.placed: dict[str, str] = {}

    def start(self, pod: Pod, node: str = "") -> None:
        metadata: dict[str, object] = {"name": pod.name}
        spec = pod_spec(pod.cpus, pod.gib, pod.load)
        if pod.replica_set:  # by default, the scheduler spreads the pods that one owns
            if pod.replica_set not in self.uids:
                self.uids[pod.replica_set] = self.cluster.replica_set_create(
                    pod.replica_set, 0, spec)
            owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": pod.replica_set,
                     "uid": self.uids[pod.replica_set], "controller": True}
            metadata |= {"labels": {"set": pod.replica_set}, "ownerReferences": [owner]}
        self.cluster.call("POST", PODS, {"metadata": metadata, "spec": spec | {"nodeName": node}})
        self.placed[pod.name] = next(at for name, at in self.bindings if name == pod.name)

    def play(self, events: list[tuple[float, bool, Pod]], zero: float | None) -> list[float]:
        """`zero` is when the trace began, or None not to wait. Returns how late each pod was."""
        late_s = []
        for at_s, starts, pod in events:
            if zero:
                time.sleep(max(zero + at_s / SPEED - time.monotonic(), 0))
            if starts:
                self.start(pod)
                late_s.append((time.monotonic() - zero) * SPEED - at_s if zero else 0)
                if late_s[-1] > HOPELESS_S:
                    raise SystemExit(TOO_SLOW)
            else:
                self.cluster.call("DELETE", f"{PODS}/{pod.name}")
        return late_s


def play_trace(cluster: Cluster, pods: list[Pod], arm: Arm, first: dict[str, str]) -> Result:
    """`first` has the nodes of the pods that are there at the start. The first arm fills it."""
    events = taints_trace.events(pods, UNTIL_S)
    warm_up = [event for event in events if 0 <= event[0] < WARM_UP_S]
    measured = [event for event in events if event[0] >= WARM_UP_S]
    cluster.clear()
    for index, node in enumerate(NODES if ZONES > 1 else []):
        cluster.node_patch(node, {"metadata": {"labels": {ZONE_LABEL: f"z{index % ZONES}"}}})
    with cluster.bindings() as bindings:
        player = Player(cluster, bindings)
        for pod in pods:
            if pod.start_s < 0:
                player.start(pod, first.get(pod.name, ""))
        first |= player.placed
        if not arm.program:
            player.play(warm_up + measured, None)
            return Result(taints_trace.heat(pods, player.placed, UNTIL_S))

        with taints_agents.running(arm, NODES, speed=SPEED):
            zero = time.monotonic()
            player.play(warm_up, zero)
            logs = taints_agents.Logs(arm)
            with TaintCounts(cluster) as counts:
                late_s = player.play(measured, zero)
            failures = logs.failures()
    return Result(taints_trace.heat(pods, player.placed, UNTIL_S), counts.changes, counts.most,
                  logs.most_writes(), logs.most_writes("leases"),
                  statistics.quantiles(late_s, n=20)[-1], logs.answer_s() * SPEED, failures)


def print_row(name: str, results: list[Result], baseline: list[Result]) -> None:
    """The means of several seeds, and the greatest of their peaks."""
    hot, without = (sum(r.heat.hot_minutes for r in arm) for arm in (results, baseline))
    hours = HOURS * len(results)
    print(f"  {name:10} {statistics.mean(r.heat.hottest_mean for r in results):7.1f}% "
          f"{max(r.heat.hottest_peak for r in results):5.0f}% {hot / hours:13.1f} "
          f"{f'{hot / without:.2f}' if without else '-':>8} "
          f"{sum(r.changes for r in results) / hours:9.1f} "
          f"{max(r.most_tainted for r in results):8} "
          f"{max(r.writes for r in results) / HOURS / 60:9.2f} "
          f"{max(r.lease_writes for r in results) / HOURS / 60:7.2f} "
          f"{max(r.late_s for r in results):8.1f} {max(r.answer_s for r in results):9.1f}")


def run_traces(cluster: Cluster, arms: list[Arm]) -> None:
    print(f"\n{HOURS:g} hours at a mean load of {MEAN_PERCENT:g}%, {SPEED} times as fast. "
          f"The target is 0.5 of the node-minutes with no agent.\n"
          f"{'':12}    hottest node  node-minutes    of no   changes     most  writes a minute"
          "  seconds for 95% of\n"
          f"{'':12}     mean   peak  >{HOT_PERCENT}% an hour    agent   an hour  tainted       all"
          "  Leases     pods  requests")
    results: dict[str, list[Result]] = {arm.name: [] for arm in arms}
    for seed in SEEDS:
        pods = taints_trace.make(seed, UNTIL_S, MEAN_PERCENT)
        first: dict[str, str] = {}
        print(f"seed {seed}: {len(pods)} pods")
        for arm in arms:
            results[arm.name].append(play_trace(cluster, pods, arm, first))
            print_row(arm.name, results[arm.name][-1:], results.get("none", [])[-1:])
    if len(SEEDS) > 1:
        print("all seeds")
        for arm in arms:
            print_row(arm.name, results[arm.name], results.get("none", []))

    every = [result for of_arm in results.values() for result in of_arm]
    failures = [line for result in every for line in result.failures]
    if failures:
        print(f"{len(failures)} of the agents' requests failed, such as: {failures[0]}")
    if failures or any(r.late_s > MAX_LATE_S or r.answer_s > MAX_ANSWER_S for r in every):
        raise SystemExit(TOO_SLOW)


def main(names: list[str]) -> None:
    for name in set(names) - {"trace", "bursts", *taints_bursts.BURSTS}:
        raise SystemExit(f"there is no scenario '{name}'; there are trace, bursts, "
                         + ", ".join(taints_bursts.BURSTS))
    if not (HOURS >= 0.1 and 0 < MEAN_PERCENT <= 100 and 1 <= SPEED <= 300 and SEEDS):
        raise SystemExit("give at least 0.1 hours, a load up to 100, a speed up to 300, and a seed")
    wanted = os.environ.get("TAINTS_ARMS", "none first-come current").split()
    arms = [taints_agents.arm_named(name) for name in wanted]
    cluster = Cluster()
    cluster.nodes_create()
    bursts = [name for name in taints_bursts.BURSTS if name in names or "bursts" in names]
    if bursts:
        taints_bursts.run(cluster, bursts, arms)
    if "trace" in names:
        tool = os.path.join(os.path.dirname(__file__), "../tools/cluster")
        subprocess.check_call([tool, "_call", "service_stop", "controllers"])
        run_traces(cluster, arms)


main(sys.argv[1:] or ["bursts", "trace"])
