"""What each owner holds by a walk, found without the agent's help."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

import churn

PODS = "/var/lib/kubelet/pods"

Expected = tuple[str, dict[str, str], int]  # a metric, its labels, and the value that it must have


def count(roots: Iterable[str]) -> int:
    """Distinct inodes of the node's filesystem in these trees."""
    device, seen, pending = os.stat("/var").st_dev, set(), list(roots)
    while pending:
        path = pending.pop()
        status = os.lstat(path)
        if status.st_dev != device:
            continue
        seen.add(status.st_ino)
        if os.path.isdir(path) and not os.path.islink(path):
            pending += [f"{path}/{name}" for name in os.listdir(path)]
    return len(seen)


def layers(uid: str) -> set[str]:
    found = set()
    for process in glob.glob("/proc/[0-9]*"):
        try:
            with open(f"{process}/cgroup") as cgroups, open(f"{process}/mountinfo") as mounts:
                if uid in cgroups.read():
                    found.update(re.findall(r" / / .*upperdir=([^,]+)/fs,", mounts.read()))
        except (FileNotFoundError, ProcessLookupError):
            pass
    return found


def empty_dirs(uid: str = "*") -> list[str]:
    return glob.glob(f"{PODS}/{uid}/volumes/kubernetes.io~empty-dir/*")


def of_pods() -> Iterator[Expected]:
    for uid in os.listdir(PODS):
        in_empty_dirs = count(empty_dirs(uid))
        for location, inodes in {
            "emptydir": in_empty_dirs,
            "other": count([f"{PODS}/{uid}"]) - in_empty_dirs,
            "logs": count(glob.glob(f"/var/log/pods/*_{uid}")),
            "layer": count(layers(uid)),
        }.items():
            yield "pod_inodes", {"uid": uid, "location": location}, inodes


def of_all() -> Iterator[Expected]:
    yield from of_pods()
    yield "cgroup_inodes", {"cgroup": churn.JOB_SLICE}, len(os.listdir(churn.JOB_FILES))
    yield "volume_inodes", {"path": churn.HOST_PATH}, count([churn.HOST_PATH])
