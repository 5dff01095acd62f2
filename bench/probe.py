"""Reads a server from outside: its pages, and what /proc says that it costs."""

import gzip
import http.client
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Series(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def first_group(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    if not match:
        raise ValueError(f"no {pattern} in {text!r}")
    return match[1]


def wait_for(condition: Callable[[], bool], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.2)


class Server:
    """Keeps its connection open between requests, as Prometheus does."""

    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def get(self, path: str, compressed: bool = False) -> bytes:
        headers = {"Accept-Encoding": "gzip"} if compressed else {}
        try:
            self.connection.request("GET", path, headers=headers)
            reply = self.connection.getresponse()
        except ConnectionError:  # it may have timed out while idle
            self.connection.close()
            self.connection.request("GET", path, headers=headers)
            reply = self.connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise OSError(f"{path} answered {reply.status}: {body!r}")
        return gzip.decompress(body) if compressed else body

    def answers(self, path: str) -> bool:
        try:
            self.get(path)
            return True
        except OSError:
            self.connection.close()
            return False

    def series(self) -> list[Series]:
        lines = self.get("/metrics").decode().splitlines()
        return [
            Series(first_group(r"^(\w+)", line), dict(LABEL.findall(line)), float(line.split()[-1]))
            for line in lines
            if not line.startswith("#")
        ]

    def cpu_seconds(self) -> float:
        """Of all its threads, in user and kernel mode, to the nanosecond."""
        process_cpu_clock = ~self.pid << 3 | 2  # what clock_getcpuclockid(3) gives
        return time.clock_gettime(process_cpu_clock)

    def memory_mib(self, field: str = "VmRSS") -> float:
        with open(f"/proc/{self.pid}/status") as status:
            return int(first_group(rf"{field}:\s*(\d+)", status.read())) / 1024

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))


def total(series: Iterable[Series], name: str, **labels: str) -> float:
    """The sum of the series of nodetally_NAME that have these labels."""
    return sum(
        one.value
        for one in series
        if one.name == f"nodetally_{name}" and labels.items() <= one.labels.items()
    )


def cgroup_mount() -> str:
    hybrid = "/sys/fs/cgroup/unified"
    return hybrid if os.path.isdir(hybrid) else "/sys/fs/cgroup"


def touch(path: str) -> None:
    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))


def run_in_cgroups(cgroups: Sequence[str], work: Callable[[str], object]) -> None:
    """Calls work(cgroup) from inside each in turn, in one child process."""
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            for cgroup in cgroups:
                with open(f"{cgroup}/cgroup.procs", "w") as procs:
                    procs.write("0")
                work(cgroup)
            status = 0
        finally:
            os._exit(status)
    if os.waitpid(pid, 0)[1] != 0:
        raise SystemExit(f"the work in {cgroups[0]} failed")
