"""The seeded workload of bench/taints, and the load that a placement of it puts on the nodes.

Pods request 65% of the fleet's CPUs, about 21 to a node. Deployments have 70% of that, and each is
rolled out every two hours on average. Jobs have the rest, and last from 2 minutes to 3 hours. The
ratio of load to request is log-normal: one workload in twenty has under a quarter of the median,
and one over four times. A pod's load is constant, and at most a quarter of a node.
"""

import dataclasses
import math
import random
from collections.abc import Iterator

NODES = [f"n{i}" for i in range(1, 21)]
NODE_CPUS = 16
NODE_GIB = 64
FLEET_CPUS = len(NODES) * NODE_CPUS
HOT_PERCENT = 80
WARM_UP_S = 1800

REQUESTED_CPUS = 0.65 * FLEET_CPUS
DEPLOYMENTS_SHARE = 0.7
REQUESTS = {0.1: 0.2, 0.25: 0.3, 0.5: 0.3, 1.0: 0.15, 2.0: 0.05}  # CPUs, and how often
REPLICAS = {1: 0.2, 2: 0.25, 3: 0.25, 5: 0.15, 10: 0.1, 20: 0.05}
GIB_PER_CPU = (2, 4)
WORKLOAD_SIGMA = 0.85
POD_SIGMA = 0.25
MAX_LOAD = NODE_CPUS / 4
ROLLOUT_EVERY_S = 7200
ROLLOUT_STEP_S = 30  # a quarter of the replicas start, and the old ones go once those are ready
JOB_S = (120, 10800)


@dataclasses.dataclass
class Pod:
    name: str
    replica_set: str  # empty for a job
    cpus: float
    gib: float
    load: float  # in CPUs
    start_s: float  # before 0, if it is there from the beginning
    end_s: float


def draw_request(dice: random.Random) -> tuple[float, float]:
    cpus = dice.choices(list(REQUESTS), list(REQUESTS.values()))[0]
    return cpus, cpus * dice.choice(GIB_PER_CPU)


def deployment_pods(dice: random.Random, name: str, until_s: float) -> Iterator[Pod]:
    cpus, gib = draw_request(dice)
    replicas = dice.choices(list(REPLICAS), list(REPLICAS.values()))[0]
    ratio = dice.lognormvariate(0, WORKLOAD_SIGMA)
    rollout_s = 5 * ROLLOUT_STEP_S
    start_s, revision = -dice.uniform(rollout_s, ROLLOUT_EVERY_S), 0
    while start_s < until_s:
        gap_s = dice.expovariate(1 / (ROLLOUT_EVERY_S - rollout_s))
        next_s = max(start_s + rollout_s, 0) + gap_s
        for i in range(replicas):
            turn_s = i // math.ceil(replicas / 4) * ROLLOUT_STEP_S
            load = cpus * ratio * dice.lognormvariate(0, POD_SIGMA)
            yield Pod(f"{name}-{revision}-{i}", f"{name}-{revision}", cpus, gib, load,
                      start_s + turn_s, next_s + turn_s + ROLLOUT_STEP_S)
        start_s, revision = next_s, revision + 1


def job_pods(dice: random.Random, until_s: float) -> Iterator[Pod]:
    shortest_s, longest_s = JOB_S
    mean_s = (longest_s - shortest_s) / math.log(longest_s / shortest_s)
    mean_cpus = sum(cpus * share for cpus, share in REQUESTS.items())
    per_second = REQUESTED_CPUS * (1 - DEPLOYMENTS_SHARE) / mean_cpus / mean_s
    start_s, count = -float(longest_s), 0
    while start_s < until_s:
        cpus, gib = draw_request(dice)
        load = cpus * dice.lognormvariate(0, math.hypot(WORKLOAD_SIGMA, POD_SIGMA))
        lasts_s = shortest_s * (longest_s / shortest_s) ** dice.random()
        yield Pod(f"job-{count}", "", cpus, gib, load, start_s, start_s + lasts_s)
        start_s, count = start_s + dice.expovariate(per_second), count + 1


def make(seed: int, until_s: float, mean_percent: float) -> list[Pod]:
    """In the order of their start. `mean_percent` is the fleet's load after the warm-up."""
    dice = random.Random(seed)
    pods: list[Pod] = []
    while sum(pod.cpus for pod in pods if pod.start_s < 0) < REQUESTED_CPUS * DEPLOYMENTS_SHARE:
        pods += deployment_pods(dice, f"app{len(pods)}", until_s)
    pods += job_pods(dice, until_s)
    pods = [pod for pod in pods if pod.end_s > 0 and pod.start_s < until_s]

    wanted = mean_percent / 100 * FLEET_CPUS * (until_s - WARM_UP_S)
    spans_s = [max(min(pod.end_s, until_s) - max(pod.start_s, WARM_UP_S), 0) for pod in pods]
    scale = 1.0
    for _ in range(20):  # MAX_LOAD takes back a part of each step
        scale *= wanted / sum(min(pod.load * scale, MAX_LOAD) * s for pod, s in zip(pods, spans_s))
    for pod in pods:
        pod.load = min(pod.load * scale, MAX_LOAD)
    return sorted(pods, key=lambda pod: pod.start_s)


def events(pods: list[Pod], until_s: float) -> list[tuple[float, bool, Pod]]:
    """When each pod starts (true) or ends, in order."""
    starts = [(pod.start_s, True, pod) for pod in pods]
    ends = [(pod.end_s, False, pod) for pod in pods if pod.end_s < until_s]
    return sorted(starts + ends, key=lambda event: event[0])


@dataclasses.dataclass
class Heat:
    hottest_mean: float = 0  # the load of whichever node is hottest, in percent
    hottest_peak: float = 0
    hot_minutes: float = 0  # node-minutes over HOT_PERCENT


def heat(pods: list[Pod], placed: dict[str, str], until_s: float) -> Heat:
    """After the warm-up. `placed` has each pod's node."""
    result, percents = Heat(), dict.fromkeys(NODES, 0.0)
    timeline = events(pods, until_s)
    for (at_s, starts, pod), next_s in zip(timeline, [e[0] for e in timeline[1:]] + [until_s]):
        percents[placed[pod.name]] += (100 if starts else -100) * pod.load / NODE_CPUS
        span_s = next_s - max(at_s, WARM_UP_S)
        if span_s > 0:
            hottest = max(percents.values())
            result.hottest_mean += hottest * span_s / (until_s - WARM_UP_S)
            result.hottest_peak = max(result.hottest_peak, hottest)
            result.hot_minutes += sum(p > HOT_PERCENT for p in percents.values()) * span_s / 60
    return result
