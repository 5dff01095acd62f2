"""The part of bench/agent that runs on the node. Usage: agent.py ranking|idle|scale|cgroups"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

import probe
from agent_changes import changes
from agent_node import SETTLE_SECONDS, Node, serving

SCRAPE_SECONDS = 15
ROUNDS = 5
MILLION = 10**6

Readings = dict[str, list[float]]  # by the name of the server


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def median_cpu_ms(agent: probe.Server, work: Callable[[], object], times: int) -> float:
    """All of the agent's CPU time from the end of one piece of work to the end of the next."""
    readings = [agent.cpu_seconds()]
    for _ in range(times):
        work()
        readings.append(agent.cpu_seconds())
    return 1000 * statistics.median(b - a for a, b in zip(readings, readings[1:]))


def page_ms(agent: probe.Server, path: str, requests: int = 25, compressed: bool = False) -> float:
    return median_cpu_ms(agent, lambda: agent.get(path, compressed), requests)


def du(node: Node) -> tuple[int, float]:
    """The bytes below the kubelet's two directories, and milliseconds of CPU."""
    dirs = [f"{node.root}/kubelet/pods", f"{node.root}/logs"]
    child = subprocess.Popen(["du", "-sxcB1", *dirs], stdout=subprocess.PIPE)
    assert child.stdout
    size = int(child.stdout.read().split()[-2]) - sum(os.stat(d).st_blocks * 512 for d in dirs)
    usage = os.wait4(child.pid, 0)[2]
    return size, (usage.ru_utime + usage.ru_stime) * 1000


def counted(agent: probe.Server) -> tuple[int, int]:
    """The pods' inodes and bytes."""
    nodefs = json.loads(agent.get("/v1/rank"))["filesystems"][0]
    return (
        sum(holder["reclaimable"] for holder in nodefs["holders"]),
        sum(holder["reclaimable"] for holder in nodefs["bytes"]["holders"]),
    )


def memory(agent: probe.Server) -> str:
    kernel_bytes = probe.total(agent.series(), "kernel_memory_bytes")
    return f"RSS {agent.memory_mib():.1f} MiB, maps {kernel_bytes / 2**20:.1f} MiB"


def scrape_until_ready(agent: probe.Server) -> None:
    waits_ms, began = [], time.monotonic()
    while not agent.answers("/readyz"):
        started = time.monotonic()
        agent.get("/metrics", compressed=True)
        waits_ms.append(1000 * (time.monotonic() - started))
        time.sleep(0.1)
    print(
        f"During the first walk of 1M files ({time.monotonic() - began:.1f} s),"
        f" {len(waits_ms)} scrapes were answered in {spread(waits_ms, 1)} ms"
    )


def ranking() -> None:
    node, more = Node("node", pods=250), (int(os.environ["BENCH_MILLIONS"]) - 1) * MILLION
    node.add_files(MILLION, with_data=True)
    with node.agent(until_ready=scrape_until_ready) as agent:
        print(f"CPU ms for one GET /v1/rank of 250 pods: median (range) of {ROUNDS} rounds")
        walked = du(node)[0]
        probe.wait_for(lambda: counted(agent)[1] == walked, f"{walked} bytes", seconds=30)
        files = counted(agent)[0]
        rounds = [(page_ms(agent, "/v1/rank"), du(node)[1]) for _ in range(ROUNDS)]
        ours, theirs = zip(*rounds)
        ratios = [slow / quick for quick, slow in rounds]
        print(
            f"   1M files: nodetally {spread(ours)}, du {spread(theirs, 0)},"
            f" {spread(ratios, 0)} times less; {memory(agent)}"
        )

        # No du here: few machines keep so many inodes cached.
        node.add_files(more, with_data=True)
        probe.wait_for(lambda: counted(agent)[0] >= files + more, "the new files", seconds=30)
        later = [page_ms(agent, "/v1/rank") for _ in range(ROUNDS)]
        print(
            f"  {counted(agent)[0] // MILLION:2}M files: nodetally {spread(later)},"
            f" {statistics.median(later) / statistics.median(ours):.2f} times that at 1M;"
            f" {memory(agent)}"
        )


def watch_idle(servers: dict[str, probe.Server], scrapes: int) -> tuple[Readings, Readings]:
    """For each server, the percent of a core in each period, and its RSS at the end of each."""
    percents: Readings = {name: [] for name in servers}
    sizes: Readings = {name: [] for name in servers}
    for _ in range(scrapes):
        started = time.monotonic()
        before = {name: server.cpu_seconds() for name, server in servers.items()}
        for server in servers.values():
            server.get("/metrics", compressed=True)
        time.sleep(SCRAPE_SECONDS - (time.monotonic() - started))
        for name, server in servers.items():
            used = server.cpu_seconds() - before[name]
            percents[name].append(100 * used / (time.monotonic() - started))
            sizes[name].append(server.memory_mib())
    return percents, sizes


def idle() -> None:
    node = Node("node", pods=250)
    node.add_files(250_000)
    scrapes = int(os.environ["BENCH_IDLE_MINUTES"]) * 60 // SCRAPE_SECONDS
    peer = ["prometheus-node-exporter", "--web.listen-address=127.0.0.1:9100", "--log.level=error"]
    peer += ["--no-collector.systemd", "--no-collector.textfile"]  # Debian adds these
    with node.agent() as agent, serving(peer, 9100, "/metrics") as exporter:
        servers = {"nodetally": agent, "node_exporter": exporter}
        watch_idle(servers, 1 + SETTLE_SECONDS // SCRAPE_SECONDS)
        percents, sizes = watch_idle(servers, scrapes)
        print(f"250 pods, scraped every {SCRAPE_SECONDS} s: median (range) of {scrapes} periods")
        for name, server in servers.items():
            print(
                f"  {name:13}  {spread(percents[name], 3)}% of a core, mean"
                f" {statistics.mean(percents[name]):.3f}%; RSS {spread(sizes[name], 1)} MiB,"
                f" peak {server.memory_mib('VmHWM'):.1f},"
                f" anonymous {server.memory_mib('RssAnon'):.1f}; {len(server.series())} series"
            )


def measure_size(node: Node) -> dict[str, float]:
    node.add_files(40 * len(node.scratch_dirs))
    with node.agent() as agent:
        time.sleep(SETTLE_SECONDS)
        return {
            "ranking ms": page_ms(agent, "/v1/rank"),
            "scrape ms": page_ms(agent, "/metrics", compressed=True),
            "idle second ms": median_cpu_ms(agent, lambda: time.sleep(1), 7),
            "RSS MiB": agent.memory_mib(),
            "peak MiB": agent.memory_mib("VmHWM"),
            "maps MiB": probe.total(agent.series(), "kernel_memory_bytes") / 2**20,
        }


def scale() -> None:
    sizes = {"250 pods": (250, 30), "2,500 pods": (2500, 30), "10,000 cgroups": (250, 9250)}
    base: dict[str, float] = {}
    print("Cost by size, and as a multiple of the first row")
    for number, (title, (pods, services)) in enumerate(sizes.items()):
        figures: dict[str, float] = {"holders": pods + services}
        figures |= measure_size(Node(f"n{number}", pods, services))
        base = base or figures
        cells = (f"{name} {n:.4g} (x{n / base[name]:.1f})" for name, n in figures.items())
        print(f"  {title:14}", *cells, sep="  ")


if __name__ == "__main__":
    {"ranking": ranking, "idle": idle, "scale": scale, "cgroups": changes}[sys.argv[1]]()
