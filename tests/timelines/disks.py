"""Bytes: the named nodes again, and what only disks and images do."""

import named
from curves import (DAY, GIB, HOUR, MINUTE, daemonset, flat, host, in_use, job, play, plus, pod,
                    ramp, replicas, step, unused)
from named import MONTH, SOON, T, Case, check, idle

SIZES = (100 * GIB, 4096 * GIB)

# The thresholds of inodes, under which the one rule must give the same ends.
AS_FOR_INODES = {"resource": "bytes", "kubelet": 5, "flags": [
    "--eviction-hard=nodefs.available<8%", "--eviction-soft=nodefs.available<12%"]}


def scaled(holder, factor):
    return {**holder, "points": [(t, v * factor) for t, v in holder["points"]]}


def test_named(case):
    for total in SIZES:
        check(case, total, [], **AS_FOR_INODES)
    # With the defaults, 83% full is what 92% was. No soft threshold takes a leak that ends sooner.
    result = play(SIZES[0], case.seconds, [scaled(holder, 83 / 92) for holder in case.holders],
                  resource="bytes", **case.more)
    workloads = {holder["name"]: holder.get("workload") for holder in case.holders}
    assert all({name, workloads[name]} & set(case.goes.split()) for name in result["evicted"]), \
        f"with the defaults {result['evicted']} went\n{result['verdicts']}"
    assert case.least_percent < 5 or not case.goes or result["least_percent"] >= 15, \
        f"with the defaults {result['least_percent']}% were free\n{result['verdicts']}"


def disk(name, seconds, holders, goes="", least_percent=15, named=None, most=None, **more):
    return Case(name, seconds, holders, goes, named, most, least_percent, SIZES,
                {"resource": "bytes", **more}, seen_within=1)


def sawtooth(period, low, high, until):
    """A log that grows steadily, and loses its oldest file at each rotation."""
    return [(0, 0)] + [point for n in range(1, int(until / period) + 1)
                       for point in [(n * period, high), (n * period + 0.01, low)]]


def doublings(start, seconds, percent):
    """A file that is written evenly on XFS, whose blocks double whenever it outgrows them."""
    return [point for n in range(10, -1, -1) for point in
            [(start + seconds / 2 ** n, percent / 2 ** (n + 1) if n < 10 else 0),
             (start + seconds / 2 ** n + 0.002, percent / 2 ** n)]]


USED, NO_LONGER_UNUSED = ramp(T + HOUR, 1, 10), ramp(T + HOUR, 1, -10)
CACHE = pod("cache", ramp(0, MONTH, 4))
REWRITE = [(0, 3), (T, 3), (T + 0.01, 0), (T + 2, 0), (T + 2.01, 3)]
QUIET = [in_use(flat(30)), idle(25), pod("app", ramp(900, 60, 15))]
BUFFER = ramp(DAY, 10 * DAY, 14)
CROWDED = [in_use(flat(15)), unused(flat(60)), idle(5)]
JOB = pod("job", job(T, 60, 4, HOUR))
PULLS = [in_use(flat(20)), idle(10), unused(plus(flat(48), ramp(0, MONTH, 45)))]

CASES = [
    # Steps.
    disk("one temporary file takes the disk to 96%", SOON,
         QUIET + [pod("spark", step(T, 26))], "spark", 3.9),
    disk("also from just above the threshold, where the agent looks often", SOON,
         QUIET + [host("pull", ramp(DAY, 60, 12.99)), pod("spark", step(T, 13))], "spark", 3.9),
    disk("and under it, after images took the node there", SOON,
         QUIET + [host("pull", ramp(DAY, 60, 13.5)), pod("spark", step(T, 12.5))], "spark", 3.9),
    disk("a pod that allocated 10% four seconds before a leak of 3% crosses stays", SOON,
         QUIET + [pod("db-2", step(T, 10)), pod("leaker", ramp(T + 1, 20, 20))], "leaker"),
    disk("a pod that allocated 12% stays when a host process crosses", SOON,
         QUIET + [pod("db-2", step(T, 12)), host("cron", step(T + 3, 1.5))]),
    disk("a file that doubles beside a slow leak of 10% is not the cause", SOON,
         [in_use(flat(69)), pod("leaker", ramp(0, 2 * T, 20)),
          pod("writer", doublings(T - HOUR, HOUR, 5))], "leaker"),
    disk("but it is beside one of 3%", SOON,
         [in_use(flat(65)), pod("app", ramp(0, 2 * T, 6)),
          pod("writer", doublings(T - HOUR, HOUR, 16))], "writer"),

    # Logs and replacements.
    disk("logs that rotate are no leak beside one", MONTH,
         [in_use(flat(62)), pod("leaker", ramp(0, MONTH, 18))] +
         [pod(f"app-{n}", sawtooth((5 + n) * HOUR, 1.6, 2, MONTH)) for n in range(3)], "leaker"),
    disk("nor beside a host process that fills the disk", MONTH,
         [in_use(flat(62)), host("cron", ramp(0, 25 * DAY, 16.5))] +
         [pod(f"app-{n}", sawtooth((5 + n) * HOUR, 1.6, 2, MONTH)) for n in range(3)],
         named="cron"),
    disk("a log that outruns its rotation is", SOON,
         QUIET + [pod("chatty", plus(ramp(T, 600, 30), [(T + t, v) for t, v in
                                                        sawtooth(10, 0, 0.01, 600)]))], "chatty"),
    disk("a replacement that allocates 0.5% at its start stays", SOON,
         QUIET + [pod("web-0", ramp(T, 260, 26), workload="web"),
                  pod("web-1", step(T + 131, 0.5), workload="web")], "web-0"),
    disk("as does one that writes 1.5% in a second", SOON,
         QUIET + [pod("web-0", ramp(T, 260, 26), workload="web"),
                  pod("web-1", ramp(T + 131, 1, 1.5), workload="web")], "web-0"),
    disk("and such a burst costs slow replicas no second pod", MONTH,
         [in_use(flat(55))] + replicas("web", 3, ramp(0, 2 * MONTH, 20)) +
         [pod("new", ramp(28 * DAY - 600, 1, 1.5), workload="web")], "web", most=1),

    # Regaining what was freed.
    disk("a pod that replaces its file of 3% on a disk that is 84% full stays", MONTH,
         [in_use(plus(flat(70), ramp(DAY, 60, 10.9))), pod("app", REWRITE)], named="app"),
    disk("but it goes if the new file takes the last of the room", MONTH,
         [in_use(plus(flat(70), ramp(DAY, 60, 11))), pod("app", REWRITE[:-1] + [(T + 2.01, 4.5)])],
         "app", 14.4),
    disk("two small steps that leave room are no last moment for a slow cache", T + HOUR,
         [in_use(plus(flat(69), ramp(T - 3 * DAY, 60, 11.8))), CACHE,
          pod("app", plus(step(T, 0.2), step(T + 0.6, 0.8)))], least_percent=15.4),
    disk("a spool that is emptied every five hours stays after a pull", MONTH,
         [in_use(plus(flat(70), ramp(T, 60, 10.5))),
          pod("app", sawtooth(5 * HOUR, 1, 3.5, MONTH))]),
    disk("and beside a slow leak that is smaller than it", MONTH,
         [in_use(flat(76)), pod("leaker", ramp(0, MONTH, 5.5)),
          pod("app", sawtooth(5 * HOUR, 0, 4, MONTH))], "leaker"),
    disk("a pod goes at once if what it had before no longer fits", SOON,
         [in_use(plus(flat(50), ramp(10 * DAY, 60, 25))),
          pod("leaker", plus(job(DAY, HOUR, 20, 5 * DAY), ramp(T, 600, 20)))], "leaker", 16.9),

    # DaemonSets.
    disk("a DaemonSet's buffer grows for days in an emptyDir", MONTH,
         QUIET + [daemonset("fluent", BUFFER)], named="fluent"),
    disk("with --evict-daemonsets it goes", MONTH,
         QUIET + [daemonset("fluent", BUFFER)], "fluent", flags=["--evict-daemonsets"]),
    disk("but not for a hostPath, even with --evict-writers", MONTH,
         QUIET + [{**daemonset("fluent", BUFFER), "elsewhere": True}], named="fluent",
         flags=["--evict-daemonsets", "--evict-writers"]),

    # Images.
    disk("unused images hold 60%, and an ordinary job crosses the threshold", MONTH,
         CROWDED + [JOB]),
    disk("the job stays past the kubelet's threshold too", MONTH,
         CROWDED + [pod("job", job(T, 60, 9, HOUR))], least_percent=13),
    disk("and with the runtime removing them, that is never reached", MONTH,
         CROWDED + [pod("job", job(T, 60, 9, HOUR))], least_percent=16.5, remover="runtime"),
    disk("if nobody removes them, a pod that takes the last of the room goes", MONTH,
         CROWDED + [pod("job", job(T, 60, 9, HOUR))], "job", remover="nobody"),
    disk("but not one that stopped days before more images came", MONTH,
         [in_use(flat(15)), unused(plus(flat(60), ramp(T + DAY, DAY, 3))), idle(5),
          pod("job", ramp(T, 60, 4))], least_percent=12.9, remover="nobody"),
    disk("nor when the images that it crossed beside are put to use", MONTH,
         [in_use(plus(flat(15), ramp(T + DAY, 60, 59))), idle(5), pod("job", ramp(T, 60, 4)),
          unused(plus(flat(60), ramp(T + DAY, 60, -59)))]),
    disk("nor does its blame then pass to a cache that grows slowly", T + DAY,
         [in_use(plus(flat(65), USED)), unused(plus(flat(10), NO_LONGER_UNUSED)), CACHE,
          pod("job", ramp(T, 60, 6))], named="job"),
    disk("nor that of an image that was pulled an hour before its pod came", T + DAY,
         [in_use(plus(flat(71), USED)), unused(plus(ramp(T, 60, 10), NO_LONGER_UNUSED)), CACHE],
         named="images"),
    disk("even after a smaller pull", T + DAY,
         [in_use(plus(flat(69.88), USED, ramp(T + 3 * HOUR, 60, 2.1))),
          unused(plus(ramp(T, 60, 10.5), NO_LONGER_UNUSED)), CACHE],
         least_percent=14.5, named="images"),
    disk("a job that images spared goes if it leaks later", T + DAY,
         [in_use(plus(flat(65), USED)), unused(plus(flat(10), NO_LONGER_UNUSED)),
          pod("job", plus(ramp(T, 60, 8.1), ramp(T + 2 * HOUR, HOUR, 10)))], "job", 14.8),
    disk("and so does another pod that leaks", T + DAY,
         [in_use(plus(flat(65), USED)), unused(plus(flat(10), NO_LONGER_UNUSED)),
          pod("job", ramp(T, 60, 8.1)), pod("leaker", ramp(T + 2 * HOUR, HOUR, 10))],
         "leaker", 14.8),
    disk("a job stays if unused images would end the pressure, though not by 2 points", MONTH,
         [in_use(flat(80)), unused(flat(2.9)), pod("job", job(T, 60, 2.5, HOUR))],
         least_percent=14.5),
    disk("a leak that is greater than the unused images goes", MONTH,
         [in_use(flat(40)), unused(flat(10)), pod("leaker", ramp(0, MONTH, 50))], "leaker"),
    disk("with the runtime, after them", MONTH,
         [in_use(flat(40)), unused(flat(10)), pod("leaker", ramp(0, MONTH, 50))], "leaker",
         remover="runtime"),
    disk("a smaller leak goes once the kubelet has removed most of them", MONTH,
         [in_use(flat(45)), unused(flat(30)), pod("leaker", ramp(0, MONTH, 45))], "leaker", 14.9),
    disk("a leak that is too fast for the runtime goes at once", SOON,
         [in_use(flat(60)), unused(flat(1)), pod("leaker", ramp(T, 20, 40))], "leaker", 16.5,
         remover="runtime"),
    disk("found under the kubelet's threshold, a dominant pod waits for unused images", 600,
         [in_use(flat(6)), unused(flat(20)), pod("db", flat(60))], least_percent=13.9,
         kubelet=15),
    disk("without any, it goes", 600,
         [in_use(flat(26)), pod("db", flat(60))], "db", 13.9, kubelet=15),
    disk("but not at 14% free beside a kubelet that has no threshold", 600,
         [in_use(flat(26)), pod("db", flat(60))], least_percent=13.9, remover="nobody"),
    Case("unused images use up the inodes, and a job crosses", MONTH,
         [in_use(flat(20)), unused(flat(69)), pod("job", job(T, 60, 9, HOUR))], least_percent=7,
         more={"remover": "runtime"}),
]


def a_host_log_of_19_gb_a_day_is_named_days_ahead():
    total, per_day = 500 * 10 ** 9, 3.8
    result = play(total, 12 * DAY, QUIET[:2] + [host("syslog", ramp(DAY, 10 * DAY, 10 * per_day))],
                  resource="bytes", asks=[3 * DAY])
    answer = result["answers"][0]
    assert answer["trigger"] == "none" and answer["cause"] == "syslog", answer
    assert "reaches the hard threshold in 5 days" in answer["summary"], answer
    assert not result["evicted"], result


def a_healthy_node_that_the_kubelet_cleans_is_never_tainted():
    apps = [pod("cache", ramp(0, MONTH, 3))] + \
        [pod(f"job-{n}", job(n * DAY, MINUTE, 2.5, HOUR)) for n in range(1, 30)]
    result = play(SIZES[0], MONTH, PULLS + apps, resource="bytes")
    assert not result["evicted"] and result["least_percent"] < 15, result["verdicts"]
    assert {(verdict["held"], verdict["taint"]) for verdict in result["verdicts"]} <= \
        {("images", False), ("reclaiming", False)}, result["verdicts"]


def it_is_once_a_host_log_outgrows_the_unused_images():
    result = play(SIZES[0], MONTH, PULLS[:2] + [unused(flat(8)), host("log", ramp(0, MONTH, 46))],
                  resource="bytes")
    assert [(verdict["cause"], verdict["taint"]) for verdict in result["verdicts"]] == \
        [("log", True)], result["verdicts"]


def tests():
    return ([(f"bytes: {case.name}", lambda case=case: test_named(case)) for case in named.CASES] +
            [(f"disks: {case.name}", lambda case=case: named.test_case(case)) for case in CASES] +
            [("disks: " + test.__name__.replace("_", " "), test) for test in
             (a_host_log_of_19_gb_a_day_is_named_days_ahead,
              a_healthy_node_that_the_kubelet_cleans_is_never_tainted,
              it_is_once_a_host_log_outgrows_the_unused_images)])
