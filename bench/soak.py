"""The part of bench/soak that runs on the node. Usage: soak.py AGENT_PID SECONDS"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator

import churn
import probe
import truth

SAMPLES = 42  # out of step with the kubelet, which clears away dead containers once a minute
STEPS_A_SECOND = 5
PODS_CHURNED = "/run/gates/pods-churned"

# How far the median of the last third may lie above that of the middle third: a share of it, plus
# an amount for the pods and cgroups that happen to be between birth and death.
ALLOWANCES = {
    "RSS KiB": (0.02, 0),
    "descriptors": (0, 2),
    "series": (0, 40),
    "nt_inodes": (0.1, 64),
    "nt_cgroups": (0, 60),
    "nt_owners": (0, 60),
    "nt_dirs": (0, 12),
    "nt_record": (0, 30),
    "nt_departures": (0, 10),
}
# These must also be back where they began once the churn is over.
RETURNING = ("descriptors", "nt_dirs")

Sample = dict[str, int]  # a figure for each of ALLOWANCES
Finding = tuple[bool, str]  # whether a check passed, and what it saw


def cgroup_ids() -> Iterator[int]:
    for path, _, _ in os.walk(probe.cgroup_mount()):
        with contextlib.suppress(FileNotFoundError):
            yield os.stat(path).st_ino


def map_entries(name: str) -> int:
    command = ["bpftool", "map", "dump", "pinned", f"/sys/fs/bpf/nodetally/{name}"]
    entries = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    if name == "nt_owners":
        return sum(entry["value"]["cgroup_id"] != 0 for entry in entries)
    if name == "nt_cgroups":  # less those that live elsewhere on this machine
        ours = set(cgroup_ids())
        return sum(one["value"]["removed"] or one["value"]["parent_id"] in ours for one in entries)
    return len(entries)


def sample(agent: probe.Server) -> Sample:
    figures = {
        "series": len(agent.series()),
        "RSS KiB": round(agent.memory_mib() * 1024),
        "descriptors": agent.descriptors(),
    }
    return {name: figures[name] if name in figures else map_entries(name) for name in ALLOWANCES}


def print_row(title: str, cells: Iterable[str | int]) -> None:
    print(f"{title:>8}", *(f"{cell:>11}" for cell in cells))


def pods_churned() -> int:
    with open(PODS_CHURNED) as count:
        return int(count.read())


def run_churn(agent: probe.Server, seconds: int) -> list[Sample]:
    files, jobs = churn.Files(truth.empty_dirs()), churn.Jobs()
    samples: list[Sample] = []
    started, step = time.monotonic(), 0
    probe.touch("/run/gates/churning")
    while len(samples) < SAMPLES:
        files.step()
        jobs.step()
        step += 1
        if step % STEPS_A_SECOND == 0:
            agent.get("/metrics", compressed=step % 2 == 1)
            json.loads(agent.get("/v1/rank"))
            churn.trim_host_path()
        elapsed = time.monotonic() - started
        if elapsed >= (len(samples) + 1) * seconds / SAMPLES:
            samples.append(sample(agent))
            print_row(f"{elapsed:.0f} s", samples[-1].values())
        time.sleep(1 / STEPS_A_SECOND)
    probe.wait_for(lambda: os.path.exists(PODS_CHURNED), "the last pods to go")
    print(
        f"\nchurned {pods_churned()} pods, {jobs.made} cgroups and {files.made} files,"
        f" under {step // STEPS_A_SECOND} scrapes"
    )
    return samples


def check_flat(samples: list[Sample]) -> Iterator[Finding]:
    third = len(samples) // 3
    for name, (share, amount) in ALLOWANCES.items():
        middle = statistics.median(one[name] for one in samples[third:2 * third])
        last = statistics.median(one[name] for one in samples[2 * third:])
        yield last <= middle * (1 + share) + amount, f"{name}: {middle:g}, then {last:g}"


def check_at_rest(
    agent: probe.Server, first_sample: Sample, first_series: list[probe.Series]
) -> Iterator[Finding]:
    series, last_sample = agent.series(), sample(agent)
    for metric, labels, walked in truth.of_all():
        counted = probe.total(series, metric, **labels)
        yield counted == walked, f"{' '.join(labels.values())}: {counted:.0f}, by a walk {walked}"
    for name in RETURNING:
        before, after = first_sample[name], last_sample[name]
        yield after <= before, f"{name} at rest: {before} before, {after} after"

    def pods(of: list[probe.Series]) -> set[tuple[str | None, str]]:
        return {(one.labels.get("pod"), one.labels["uid"]) for one in of if "uid" in one.labels}

    yield pods(series) == pods(first_series), "the steady pods have series, and no other has"
    yield not any("job-" in one.labels.get("cgroup", "") for one in series), "no job has series"
    first, last = (probe.total(of, "fs_inodes_unattributed") for of in (first_series, series))
    yield last <= first, f"unattributed inodes: {first:.0f} before, {last:.0f} after"
    evicted = probe.total(series, "evictions_total", trigger="limit", result="evicted")
    due = pods_churned() // 5  # the last may have been deleted first
    yield due - 1 <= evicted <= due, f"{evicted:.0f} of {due} pods were evicted for their limit"
    lost = probe.total(series, "lost_events_total")
    yield not probe.total(series, "degraded"), f"not degraded, after {lost:.0f} lost events"


def pods_are_exact(agent: probe.Server) -> bool:
    series = agent.series()
    return all(probe.total(series, name, **labels) == n for name, labels, n in truth.of_pods())


def main() -> int:
    agent = probe.Server(int(sys.argv[1]), 9478)
    os.makedirs(churn.HOST_PATH)
    probe.wait_for(lambda: pods_are_exact(agent), "the steady pods to be counted")
    first_series, first_sample = agent.series(), sample(agent)
    print_row("", ALLOWANCES)
    print_row("start", first_sample.values())
    samples = run_churn(agent, int(sys.argv[2]))

    # The kubelet takes up to a minute to remove what its last pods left.
    deadline = time.monotonic() + 180
    while True:
        time.sleep(5)
        try:
            findings = list(check_at_rest(agent, first_sample, first_series))
        except FileNotFoundError as error:
            findings = [(False, f"{error.filename} went away during the walk")]
        if all(good for good, _ in findings) or time.monotonic() > deadline:
            break
    findings += check_flat(samples)
    for good, text in findings:
        print("ok  " if good else "FAIL", text)
    print(f"peak RSS {agent.memory_mib('VmHWM'):.1f} MiB, CPU {agent.cpu_seconds():.1f} s")
    return not all(good for good, _ in findings)


if __name__ == "__main__":
    sys.exit(main())
