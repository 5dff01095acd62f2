"""Measures `nodetally fit` on a large cluster, beside jq.

Usage: fit.py NODETALLY SCRATCH_DIR
"""

import http.server
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import urllib.parse
from typing import IO, NamedTuple

import fit_cluster

RUNS = 3
FULL, TENTH = 5000, 500
LIMIT_MIB = 200
POD = {"kind": "Pod", "spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}}

# The least that answers the same question: CPU alone, for these pods alone.
JQ = """
def milli: rtrimstr("m") | tonumber;
(reduce (.items[] | select(.kind == "Pod").spec) as $pod ({};
    .[$pod.nodeName] += ([$pod.containers[].resources.requests.cpu | milli] | add))) as $used
| {nodes: [.items[] | select(.kind == "Node")
    | {fits: ((.status.allocatable.cpu | milli) - $used[.metadata.name] >= 1000)}]}
"""


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mib: float


class Pages(http.server.BaseHTTPRequestHandler):
    """Stands in for an API server, which could not hold this cluster on a small machine."""

    def do_GET(self) -> None:
        url = urllib.parse.urlsplit(self.path)
        if not url.path.endswith(("/nodes", "/pods")):
            self.send_error(404)
            return
        query = dict(urllib.parse.parse_qsl(url.query))
        start, limit = int(query.get("continue", 0)), int(query["limit"])
        body = fit_cluster.page(url.path.endswith("pods"), start, limit, FULL)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def run_once(command: list[str], nodes: int) -> Cost:
    """GNU time measures, as a child of Python would inherit its peak."""
    timed = ["time", "-f", "%U %S %M", *command]
    result = subprocess.run(timed, input=json.dumps(POD), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    verdicts = [node["fits"] for node in json.loads(result.stdout)["nodes"]]
    assert verdicts == [True, False] * (nodes // 2), f"{command[0]} gave a wrong answer"
    user, system, kib = map(float, result.stderr.split()[-3:])
    return Cost(user + system, kib / 1024)


def measure(nodes: int, commands: dict[str, list[str]]) -> list[Cost]:
    """Interleaves the commands. Returns the median CPU time and the peak memory of each."""
    rounds = [[run_once(command, nodes) for command in commands.values()] for _ in range(RUNS)]
    results = []
    for name, runs in zip(commands, zip(*rounds)):
        seconds, mib = zip(*runs)
        cost = Cost(statistics.median(seconds), max(mib))
        results.append(cost)
        print(f"  {name:22} {cost.cpu_seconds:6.2f} s of CPU"
              f" ({min(seconds):.2f}-{max(seconds):.2f}) {cost.peak_mib:7.1f} MiB", flush=True)
    return results


def save(file: IO[str], nodes: int) -> None:
    file.seek(0)
    fit_cluster.save(file, nodes)
    pods = nodes * fit_cluster.PODS_PER_NODE
    print(f"{nodes} nodes, {pods} pods, {file.tell() >> 20} MiB of JSON")


def serve(config: IO[str]) -> None:
    server = http.server.HTTPServer(("127.0.0.1", 0), Pages)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cluster = {"name": "a", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
    context = {"name": "a", "context": {"cluster": "a"}}
    json.dump({"clusters": [cluster], "contexts": [context], "current-context": "a"}, config)
    config.flush()


def main(nodetally: str, scratch: str) -> None:
    fit = [nodetally, "fit", "-f", "-", "-o", "json"]
    with (
        tempfile.NamedTemporaryFile("w", dir=scratch) as dump,
        tempfile.NamedTemporaryFile("w") as config,
    ):
        saved = {"nodetally fit --from": [*fit, "--from", dump.name]}
        save(dump, TENTH)
        ours, jq = measure(TENTH, {**saved, "jq": ["jq", JQ, dump.name]})
        print(f"  jq takes {jq.cpu_seconds / ours.cpu_seconds:.1f} times the CPU"
              f" and {jq.peak_mib / ours.peak_mib:.0f} times the memory")

        save(dump, FULL)
        serve(config)
        paged = {"nodetally fit, paged": [*fit, "--kubeconfig", config.name]}
        results = measure(FULL, {**saved, **paged})
    if max(cost.peak_mib for cost in results) >= LIMIT_MIB:
        sys.exit(f"fit took {LIMIT_MIB} MiB or more")


if __name__ == "__main__":
    main(*sys.argv[1:])
