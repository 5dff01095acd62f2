"""The part of bench/accounting that runs on the node.

Usage: accounting.py FILES PODS SECONDS FILES_A_SECOND PRICES
"""

import glob
import json
import os
import subprocess
import sys
import time

import probe
from agent_node import CLUSTER_DIR, serving

SWITCHES_A_SECOND = 5000
SCRAPE_SECONDS = 15
TARGET = 100
PEERS = {"kubelet": "emptyDirs", "containerd": "layers"}  # and what each walks

Shares = dict[str, float]  # of one core, by name


def service_cpu_seconds(name: str) -> float:
    """With that of the children that it has waited for."""
    with open(f"/run/services/{name}") as pid, open(f"/proc/{int(pid.read())}/stat") as stat:
        ticks = stat.read().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def watch(seconds: int, agent: probe.Server | None = None) -> Shares:
    def read() -> dict[str, float]:
        peers = {name: service_cpu_seconds(name) for name in PEERS}
        return {**peers, "agent": agent.cpu_seconds() if agent else 0}

    began, before = time.monotonic(), read()
    for passed in range(0, seconds, SCRAPE_SECONDS):
        if agent:
            agent.get("/metrics", compressed=True)
        time.sleep(max(began + min(passed + SCRAPE_SECONDS, seconds) - time.monotonic(), 0))
    return {name: (now - before[name]) / seconds for name, now in read().items()}


def fill(pods: int) -> None:
    probe.touch("/run/gates/fill")
    probe.wait_for(lambda: len(glob.glob("/run/gates/*-full")) == pods, "the files", seconds=1800)
    subprocess.run(["sync", "-f", "/var"], check=True)
    time.sleep(5)  # the agent walks a tree that has only just changed several times


def is_at_rest(agent: probe.Server) -> bool:
    """Once it is ready, a first agent still reads birth times."""
    before = agent.cpu_seconds()
    time.sleep(1)
    return agent.cpu_seconds() - before < 0.01


def peers_have_counted(files: int) -> bool:
    """A peer that gave up on its walks would look cheap."""
    command = ["kubectl", "get", "--raw", "/api/v1/nodes/node1/proxy/stats/summary"]
    pods = json.loads(subprocess.check_output(command))["pods"]
    volumes = [volume for pod in pods for volume in pod.get("volume", [])]
    layers = [container["rootfs"] for pod in pods for container in pod["containers"]]
    return all(
        sum(place.get("inodesUsed", 0) for place in places) >= files // 2
        for places in (volumes, layers)
    )


def price_seconds(prices: str, row: str) -> float:
    line = probe.first_group(rf"({row}.*)", prices)
    nanoseconds = int(probe.first_group(r"more +(\S+) ns", line))
    if nanoseconds <= 0:
        raise SystemExit(f"the machine is too busy to tell what the programs cost:\n{line}")
    if float(probe.first_group(r"quartiles (\S+)", line)) <= 0:
        print(f"The machine is busy, so this cost is unsure:\n  {line}")
    return nanoseconds / 1e9


def show(what: str, share: float, remark: str = "") -> None:
    print(f"  {what:44}{100 * share:8.3f}%   {remark}".rstrip())


def main(files: int, pods: int, seconds: int, files_a_second: int, prices: str) -> None:
    file_seconds = price_seconds(prices, "create, write, unlink")
    switch_seconds = price_seconds(prices, "pipe ping-pong") / 2
    command = [os.environ["NODETALLY"], "run", "--node-name=node1", "--log-level=warn"]

    time.sleep(5)  # for the pods' start to be over
    without = watch(min(seconds, 30))
    fill(pods)
    with serving([*command, f"--kubeconfig={CLUSTER_DIR}/agent.conf"], 9478, "/readyz") as agent:
        probe.wait_for(lambda: is_at_rest(agent), "the agent to rest")
        start_seconds = agent.cpu_seconds()
        shares = watch(seconds, agent)
        if probe.total(agent.series(), "pod_inodes") < files:
            raise SystemExit("the agent has not counted every file")
    probe.wait_for(lambda: peers_have_counted(files), "the peers to count every file", seconds=150)

    walks = sum(shares[name] - without[name] for name in PEERS)
    fixed = shares["agent"] + SWITCHES_A_SECOND * switch_seconds
    ours = fixed + files_a_second * file_seconds
    print(f"Share of a core for accounting, with {files:,} files in {pods} pods, over {seconds} s")
    for name, places in PEERS.items():
        remark = f"{100 * shares[name]:.2f}% with the files, {100 * without[name]:.2f}% without"
        show(f"{name}'s walks of {places}", shares[name] - without[name], remark)
    show("both", walks)
    show("nodetally's agent", shares["agent"])
    for rate, events, price in (
        (files_a_second, "files", file_seconds),
        (SWITCHES_A_SECOND, "context switches", switch_seconds),
    ):
        show(f"its programs, {rate:,} {events}/s", rate * price, f"{price * 1e9:.0f} ns each")
    show("nodetally in all", ours, f"1/{walks / ours:.0f} of the walks; the target is 1/{TARGET}")
    print(
        f"Its start, with the first walk and birth times, took {start_seconds:.1f} s of CPU once:"
        f" as much as {start_seconds / walks:.0f} s of their walks."
    )
    for what, share in (f"1/{TARGET} of the walks", walks / TARGET), ("as much as they do", walks):
        rate_there = (share - fixed) / file_seconds
        where = f"at {rate_there:,.0f} files a second" if rate_there > 0 else "at no rate of files"
        print(f"It would cost {what} {where}.")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
