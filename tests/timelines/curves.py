"""The parts of a timeline. A curve is a list of (seconds, percent of the filesystem)."""
import bisect
import json
import os
import subprocess

MINUTE, HOUR, DAY = 60, 3600, 86400
GIB = 1 << 30


def flat(percent):
    return [(0, percent)]


def ramp(start, seconds, percent):
    return [(start, 0), (start + seconds, percent)]


def step(start, percent):
    return ramp(start, 0.002, percent)


def job(start, seconds, percent, stays):
    end = start + seconds + stays
    return ramp(start, seconds, percent) + [(end, percent), (end + 2, 0)]


def batches(start, period, seconds, percent, count):
    return [point for n in range(count) for point in
            [(start + n * period, n * percent), (start + n * period + seconds, (n + 1) * percent)]]


def churn(period, percent, until):
    return [(n * period / 2, percent * (n % 2)) for n in range(int(2 * until / period) + 2)]


def at(curve, seconds):
    after = bisect.bisect_right(curve, (seconds, float("inf")))
    if after in (0, len(curve)):
        return curve[max(after - 1, 0)][1]
    (t0, v0), (t1, v1) = curve[after - 1], curve[after]
    return v0 + (v1 - v0) * (seconds - t0) / (t1 - t0)


def plus(*curves):
    times = sorted({seconds for curve in curves for seconds, _ in curve})
    return [(seconds, sum(at(curve, seconds) for curve in curves)) for seconds in times]


def pod(name, curve, **more):
    return {"name": name, "kind": "pod", "points": curve, **more}


def replicas(name, count, curve, **more):
    return [pod(f"{name}-{n}", curve, workload=name, **more) for n in range(count)]


def daemonset(name, curve):
    return pod(name, curve, kind="daemonset")


def host(name, curve):
    return pod(name, curve, kind="host")


def unused(curve):
    return pod("unused", curve, kind="unused")


def in_use(curve):
    return pod("in-use", curve, kind="images")


def play(total, seconds, holders, **more):
    """Runs the tool, and adds to its answer the least that was free in percent."""
    scaled = [{**holder, "points": [(t, round(total * v / 100)) for t, v in holder["points"]]}
              for holder in holders]
    text = json.dumps({"total": total, "seconds": seconds, "holders": scaled, **more})
    result = json.loads(subprocess.run([os.environ["TIMELINE"], "--verdicts"], input=text,
                                       text=True, stdout=subprocess.PIPE, check=True).stdout)
    return {**result, "least_percent": 100 * result["least_free"] / total, "input": text}
