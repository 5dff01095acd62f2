"""The turns of bench/eviction among 250 pods, with the default thresholds.

Usage: eviction_crowd.py TURNS FILES_A_SECOND BYTES_A_SECOND

Prints a line for each turn: the resource, the culprit's name and its stopwatch.
"""

import os
import random
import shutil
import subprocess
import sys
import time

import probe
from agent_node import Node

PODS = 250
HARD_PERCENT = {"inodes": 8, "bytes": 17}
START_PERCENT = {"inodes": 13, "bytes": 21}


def room(resource: str) -> tuple[int, int]:
    """What is free, and the total."""
    fs = os.statvfs("/var")
    if resource == "inodes":
        return fs.f_ffree, fs.f_files
    return fs.f_bavail * fs.f_frsize, fs.f_blocks * fs.f_frsize


def above(resource: str, percent: int) -> int:
    free, total = room(resource)
    return free - total * percent // 100


def evictions(agent: probe.Server) -> float:
    series = agent.series()
    names = "evictions_total", "disk_evictions_total"
    return sum(probe.total(series, name, result="evicted") for name in names)


def turn(node: Node, agent: probe.Server, index: int, resource: str, rate: str) -> None:
    scratch = node.scratch_dirs[index]
    uid = probe.first_group(r"/pods/([^/]+)/", scratch)
    cgroup = next(leaf for leaf in node.leaves if uid in leaf)
    logs = next(name for name in os.listdir(f"{node.root}/logs") if uid in name)
    stopwatch = f"/run/stopwatch-{index}"
    job = ["leak" if resource == "inodes" else "write", f"{scratch}/leak"]
    job += [f"--rate={rate}", f"--count={above(resource, HARD_PERCENT[resource] - 2)}"]
    line = room(resource)[1] * HARD_PERCENT[resource] // 100
    job += [f"--stopwatch={stopwatch}", f"--line={line}"]

    def is_frozen() -> bool:
        with open(f"{cgroup}/cgroup.events") as events:
            return "frozen 1" in events.read()

    time.sleep(1 + random.random())
    enter = f'echo 0 >{cgroup}/cgroup.procs && exec "$@"'
    with subprocess.Popen(["sh", "-c", enter, "-", os.environ["WORKLOAD"], *job]) as culprit:
        try:
            probe.wait_for(is_frozen, "the culprit to be frozen", 30)
            time.sleep(0.2)  # a scrape would get in the request's way
            probe.wait_for(lambda: evictions(agent) > index, "its eviction", 30)
        finally:
            culprit.kill()
    shutil.rmtree(f"{node.root}/kubelet/pods/{uid}")
    shutil.rmtree(f"{node.root}/logs/{logs}")
    print(resource, logs.split("_")[1], stopwatch)


def main() -> None:
    turns = int(sys.argv[1])
    node = Node("crowd", PODS)
    with node.agent(lambda _: None, enforce="evict", **{"log-level": "error"}) as agent:
        # Under the agent's eyes, so that every pod has a climb to be measured.
        node.add_files(above("inodes", START_PERCENT["inodes"]))
        share = above("bytes", START_PERCENT["bytes"]) // PODS
        for scratch in node.scratch_dirs:
            with open(f"{scratch}/data", "w") as data:
                os.posix_fallocate(data.fileno(), 0, share)
        for index in range(2 * turns):
            turn(node, agent, index, ("inodes", "bytes")[index % 2], sys.argv[2 + index % 2])


if __name__ == "__main__":
    main()
