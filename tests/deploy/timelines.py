"""Gives the alert rules what the real policy exports on simulated nodes, and prints TAP.

Each node is one test: the alerts that it must raise, and no other at any time. promtool's time goes
by the number of evaluations, so nodes of the same length share one run.
"""
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "timelines"))
from curves import (DAY, GIB, HOUR, MINUTE, flat, host, in_use, job, plus, pod, ramp,  # noqa: E402
                    replicas, unused)
from volumes import in_turns  # noqa: E402

RULES = HERE.parents[1] / "deploy/helm/nodetally/files/alerts.yaml"
TOTALS = {"inodes": 6553600, "bytes": 100 * GIB}
THRESHOLDS = {"inodes": 12, "bytes": 17}  # the first, in percent free
READ = tuple(name + after for name in set(re.findall(r"\bnodetally_\w+", RULES.read_text()))
             for after in "{ " if not re.match("nodetally_(pod|taint)|.*_total", name))
# Those of single holders, which are read only on nodes that contain.
OF_CONTAINMENT = set(re.findall(
    r"\bnodetally_\w*(?:_contained|_creates_refused_total|_last_refusal|containment)\w*",
    RULES.read_text() + RULES.with_name("dashboard.json").read_text()))
exported = set()

ENDED = None  # in place of its hours: an alert that may have fired, but is over by the end
THREE_A_SECOND = 100 * 3 * DAY / TOTALS["inodes"]  # in percent a day
WEB = 'alertname="NodetallyLeak",namespace="default",workload="web",workload_kind="StatefulSet"'


def leak(percent_a_day):
    return ramp(0, 10 * DAY, 10 * percent_a_day)


def emptied_each_night(percent):
    return [point for day in range(10) for point in
            [(day * DAY, 0), ((day + 1) * DAY - MINUTE, percent)]]


def by_daylight(percent):
    return [(hour * HOUR, percent * (1 - math.cos(hour * math.pi / 12)) / 2) for hour in range(240)]


def leaving(resource, room):
    """An idle pod, the largest on the node, which leaves so much above the first threshold."""
    return pod("db", flat(100 - THRESHOLDS[resource] - room))


def slow_nodes(resource):
    """(name, holders, {the labels of an alert: the hours between which it must begin})"""
    def room(percent):
        return leaving(resource, percent)

    web = replicas("web", 3, leak(THREE_A_SECOND / 3))
    five_days = room(5 * THREE_A_SECOND)
    return [
        ("a leak of 4% a day, or 3 files a second, is named three days ahead",
         [five_days, *web], {WEB: (47, 50)}),
        ("a cycle and builds beside the leak neither get the blame nor end the alert",
         [room(5 * THREE_A_SECOND + 4), *web, pod("cache", emptied_each_night(4)),
          pod("build", plus(*(job(n * 7 * HOUR, 10 * MINUTE, 3, HOUR) for n in range(14))))],
         {WEB: (40, 72)}),
        ("a host service is named by its cgroup", [five_days, host("log", leak(THREE_A_SECOND))],
         {'alertname="NodetallyLeak",path="/log",namespace=""': (47, 50)}),
        ("a volume is named once, and while its writers come and go",
         [five_days, *in_turns("job", 16, 0, 4 * DAY, 4 * THREE_A_SECOND, "/data")],
         {'alertname="NodetallyLeak",path="/data"': (47, 50)}),
        ("replicas with a volume each are named once, as their workload",
         [five_days, *({**replica, "volume": f"/data/{replica['name']}"} for replica in web)],
         {WEB: (47, 50)}),
        ("a leak with weeks to go pages nobody", [room(60), *web], {}),
        ("a cache that is emptied each night pages nobody, even once it takes most of the room",
         [room(45), pod("cache", emptied_each_night(20)), pod("new", ramp(25 * HOUR, MINUTE, 17))],
         {}),
        ("use that rises and falls with the day pages nobody",
         [room(45), pod("cache", by_daylight(20))], {}),
        ("unused images that a slow log will displace page nobody",
         [room(63), unused(flat(60)), host("log", leak(0.6))], {}),
    ]


def fast_nodes(resource):
    def room(percent):
        return leaving(resource, percent)

    pressure, held = {"inodes": ("InodePressure", "EvictionHeld"),
                      "bytes": ("DiskPressure", "DiskEvictionHeld")}[resource]
    return [
        ("a leak that no eviction can end raises its own alert, then those of pressure and a hold",
         [room(14.5), pod("agent", ramp(0, 5 * HOUR, 17), kind="daemonset")],
         {'alertname="NodetallyLeak",workload="agent",workload_kind="DaemonSet"': (2, 2.6),
          f'alertname="Nodetally{pressure}"': (4.2, 4.5),
          f'alertname="Nodetally{held}"': (4.2, 4.5)}),
        ("a leak that takes six hours is named after three",
         [room(12), *replicas("web", 1, ramp(0, 6 * HOUR, 12))], {WEB: (3, 3.6)}),
        ("a build pages nobody", [room(30), pod("build", job(HOUR, 10 * MINUTE, 25, HOUR))], {}),
        ("a database's load pages nobody", [room(70), pod("new", ramp(HOUR, 2 * HOUR, 30))], {}),
        ("an image pull pages nobody", [room(25), in_use(ramp(HOUR, 2 * MINUTE, 15))], {}),
    ]


def containing_nodes(resource):
    if resource != "inodes":
        return []
    room = leaving(resource, 4)
    fills = ramp(0, 9 * HOUR, 24)
    # Between the soft threshold and the hard one, nobody is contained yet.
    before = {'alertname=~"Nodetally(Leak|InodesRunningOut|InodePressure|EvictionHeld)"': ENDED}
    return [
        ("a contained DaemonSet raises its own alert, which ends those of pressure and a hold",
         [room, pod("agent", fills, kind="daemonset")],
         {'alertname="NodetallyContained",workload="agent"': (2.9, 3.2), **before}),
        ("so does a pod that its budget keeps", [room, pod("kept", fills, budget=True)],
         {'alertname="NodetallyContained",workload="kept"': (2.9, 3.2), **before}),
        ("and a host service that exits at each refusal",
         [room, {**host("log", fills), "listed": True, "restart": 200}],
         {'alertname="NodetallyContained",cgroup="/log"': (2.9, 3.2), **before}),
    ]


def nodes_with_quotas(resource):
    return [("a pod that is refused at its quota raises that alert alone",
             replicas("web", 2, ramp(0, 2 * HOUR, 0.06)),
             {WEB.replace("Leak", "LimitReached"): (0.4, 0.6)})] if resource == "inodes" else []


def scrapes(resource, holders, seconds, step, settings):
    """The series that the rules read, each as its values in promtool's notation."""
    total, series = TOTALS[resource], {}
    asks = range(0, seconds + 1, step)
    scaled = [{**holder, "points": [(t, round(total * v / 100)) for t, v in holder["points"]]}
              for holder in holders]
    text = json.dumps({"resource": resource, "total": total, "seconds": seconds, "holders": scaled,
                       "asks": list(asks), **settings})
    read = READ + (("nodetally_pod_info", *OF_CONTAINMENT) if settings else ())
    pages = subprocess.run([os.environ["TIMELINE"]], input=text, text=True, check=True,
                           stdout=subprocess.PIPE).stdout.split("\f")[:-1]
    assert len(pages) == len(asks)
    for number, page in enumerate(pages):
        for line in page.split("\n"):
            if line.startswith(read):
                name, value = line.rsplit(" ", 1)
                if name not in series:
                    series[name] = ["stale"] * len(pages)
                series[name][number] = value.replace("+Inf", "1e300")
    exported.update(name.partition("{")[0] for name in series)
    return {name: " ".join(values) for name, values in series.items() if set(values) != {"0"}}


def labelled(series, node):
    name, _, labels = series.partition("{")
    return f'{name}{{job="{node}",instance="{node}",{labels or "}"}'


def checks(node, alerts, seconds, step):
    """Expressions that must be empty at the end."""
    def evaluations(labels):
        return f'count_over_time(ALERTS{{alertstate="firing",job="{node}",{labels}}}[{seconds}s])'

    yield " unless ".join(map(evaluations, ["", *alerts]))
    for labels, hours in alerts.items():
        if hours is ENDED:
            yield f'ALERTS{{job="{node}",{labels}}}'
            continue
        earliest, latest = hours
        # It must go on to the end, so the number of evaluations tells when it began.
        began = f"({seconds} - ({evaluations(labels)} - 1) * {step}) / 3600"
        yield f"({began} < {earliest}) or ({began} > {latest}) or absent({began})"
        yield f'absent(ALERTS{{alertstate="firing",job="{node}",{labels}}})'


def run(nodes_of, seconds, step, **settings):
    """Yields each node's name, and what promtool has against it."""
    names, inputs, tests = {}, [], []
    for resource in TOTALS:
        for name, holders, alerts in nodes_of(resource):
            node = f"node{len(names)}"
            names[node] = f"{resource}: {name}"
            # A workload's alert on one node must not keep up that of its namesake on another.
            for series, values in scrapes(resource, holders, seconds, step, settings).items():
                inputs.append({"series": own(labelled(series, node), node), "values": values})
            tests += [{"expr": own(expr, node), "eval_time": f"{seconds}s"}
                      for expr in checks(node, alerts, seconds, step)]
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump({"rule_files": [str(RULES)], "evaluation_interval": f"{step}s",
                   "tests": [{"interval": f"{step}s", "input_series": inputs,
                              "promql_expr_test": tests}]}, file)
        file.flush()
        result = subprocess.run(["promtool", "test", "rules", file.name], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    faults = result.stdout.split("expr: ")[1:]
    assert faults or result.returncode == 0, result.stdout
    for node, name in names.items():
        yield name, [fault for fault in faults if f'"{node}\\"' in fault]


def own(text, node):
    return re.sub(r'\b(workload|path)="([^"]+)"', rf'\1="\2-{node}"', text)


results = [*run(slow_nodes, 4 * DAY, 5 * MINUTE), *run(fast_nodes, 5 * HOUR, MINUTE),
           *run(containing_nodes, 188 * MINUTE, 2 * MINUTE, contain=True),
           *run(nodes_with_quotas, HOUR, MINUTE, contain=True, flags=["--pod-inode-limit=1000"])]
results.append(("the agent exports each series of containment that the rules and panels read",
                sorted(OF_CONTAINMENT - exported)))
print(f"1..{len(results)}")
for number, (name, faults) in enumerate(results, 1):
    verdict = "not ok" if faults else "ok"
    print(f"{verdict} {number} {name}", *"".join(faults).splitlines(), sep="\n# ")
sys.exit(any(faults for _, faults in results))
