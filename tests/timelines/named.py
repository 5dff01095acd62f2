"""Nodes whose right end is known. Each is played at three sizes, without and with restarts."""
import random
from dataclasses import dataclass, field

from curves import (DAY, HOUR, MINUTE, batches, churn, daemonset, flat, host, job, play, plus, pod,
                    ramp, replicas)

SIZES = (65536, 6553600, 65536000)
T = 20 * DAY  # when most of them come to a head
SOON, MONTH = T + 15 * MINUTE, 30 * DAY


@dataclass
class Case:
    name: str
    seconds: float
    holders: list
    goes: str = ""  # pods, or workloads of which some replicas go
    named: str | None = None  # the last cause named while nobody goes
    most: int | None = None  # evictions
    least_percent: float = 5
    sizes: tuple = SIZES
    more: dict = field(default_factory=dict)
    seen_within: float = 0.01  # seconds after the first verdict, however the agent's looks fall


def images(percent, *later):
    return host("images", plus(flat(percent), *later))


def idle(percent, since=600, name="db"):
    return pod(name, ramp(since, 60, percent))


def fast(percent=90):
    return ramp(T, percent / 0.3, percent)


def replacements(count, curve):
    return [pod(f"new-{n}", curve, workload="web") for n in range(count)]


def per_second(total, rate, start, seconds):
    return ramp(start, seconds, 100 * rate * seconds / total)


SLOW = ramp(0, 2 * T, 120)
CACHE = plus(ramp(0, 60, 20), ramp(0, T, 3))
BUILD = pod("build", job(T, 30, 8, 600))
SMALL, BIG = 1500000, 6553600

CASES = [
    # One leaker, at any speed, beside pods that are only large.
    Case("a fast leak beside an idle pod of 20%", SOON,
         [images(66), idle(20), pod("leaker", fast())], "leaker"),
    Case("a slow leak beside an idle pod of 20%", MONTH,
         [images(66), idle(20), pod("leaker", ramp(DAY, 29 * DAY, 12))], "leaker"),
    Case("a slow leak beside an idle pod of 60%", MONTH,
         [images(10), idle(60), pod("leaker", ramp(DAY, 29 * DAY, 29))], "leaker"),
    Case("a slow leak beside a pod that loaded 20% the day before", MONTH,
         [images(50), idle(20, 25 * DAY), pod("leaker", ramp(0, MONTH, 21))], "leaker"),
    Case("8 files a second beside a larger idle pod", 3 * DAY,
         [images(24), idle(35), pod("leaker", per_second(SMALL, 8, HOUR, 2 * DAY))], "leaker",
         sizes=(SMALL,)),
    Case("500 a second beside a pod of 30% that unpacks 2,000 files once", T + HOUR,
         [images(55), pod("app", plus(ramp(600, 60, 30), ramp(T + 200, 1, 100 * 2000 / SMALL))),
          pod("leaker", per_second(SMALL, 500, T, HOUR))], "leaker", sizes=(SMALL,)),
    Case("a leak ten minutes after another pod's load of an hour", SOON,
         [images(40), pod("db", ramp(T - 70 * MINUTE, HOUR, 40)), pod("leaker", fast())], "leaker"),
    Case("a leak beside a pod that grew for 17 days and has rested for 3", SOON,
         [images(40), pod("db", ramp(0, 17 * DAY, 40)), pod("leaker", fast())], "leaker"),
    Case("a leak beside a cache that gains 3% in 20 days", SOON,
         [images(40), pod("cache", CACHE), pod("leaker", fast())], "leaker"),
    Case("what a pod loaded once does not ride on its everyday growth", SOON,
         [images(62), pod("cache", plus(ramp(DAY, 60, 20), ramp(DAY, T, 3))),
          pod("leaker", fast())], "leaker"),
    Case("a leak beside eight runners that replace each other", SOON,
         [images(50), pod("leaker", fast())] +
         [pod(f"runner-{n}", job(T - n * 10 * MINUTE, 30, 4, 80 * MINUTE), workload="runner")
          for n in range(1, 25)], "leaker"),
    Case("two fast leakers", SOON,
         [images(86), pod("a", fast()), pod("b", ramp(T, 300, 80))], "a b"),
    Case("a slow leaker and then a fast one", SOON,
         [images(60), pod("slow", ramp(0, T, 27)), pod("fast", ramp(T, 20, 40))], "slow fast"),

    # What tips a slow leak over is not the cause.
    Case("a slow leak and a build of 8%", SOON, [images(25), pod("leaker", SLOW), BUILD], "leaker"),
    Case("a slow leak and a build of 6% in two seconds", SOON,
         [images(27), pod("leaker", SLOW), pod("build", job(T, 2, 6, 600))], "leaker"),
    Case("a slow leak and an image pull", SOON,
         [images(25, ramp(T, 30, 6)), pod("leaker", SLOW)], "leaker"),
    Case("3% each night, and a build just after", SOON,
         [images(25), pod("leaker", batches(DAY, DAY, 1, 3, 30)),
          pod("build", job(T + 60, 30, 8, 600))], "leaker"),
    Case("3% each night, and a build the next evening", T + DAY,
         [images(25), pod("leaker", batches(DAY, DAY, HOUR, 3, 30)),
          pod("build", job(T + 20 * HOUR, 30, 8, 600))], "leaker"),
    Case("a small leak, and a pull that leaves it less room than a cause needs", MONTH,
         [images(68, ramp(T, 30, 15.5)), pod("leaker", ramp(0, MONTH, 15))], "leaker"),
    Case("the same among pods whose counts swing", MONTH,
         [images(66, ramp(T, 30, 15.5)), pod("leaker", ramp(0, MONTH, 15))] +
         [pod(f"app-{n}", churn((n + 3) * 4 * HOUR, 0.4, MONTH)) for n in range(8)], "leaker"),
    Case("a pull beside a leak that is a little slower", SOON,
         [images(66, ramp(T, 100, 22)), pod("leaker", ramp(T, 200, 40))], "leaker",
         least_percent=4.5),  # the pull is the cause, and goes on while the room comes back
    Case("images pile up a little faster than a pod leaks", MONTH,
         [images(40, ramp(0, MONTH, 31)), pod("leaker", ramp(0, MONTH, 28))], "leaker"),

    # Replicas.
    Case("three slow replicas", MONTH,
         [images(45), idle(10)] + replicas("web", 3, ramp(0, MONTH, 14)), "web", most=1),
    Case("forty slow replicas", MONTH,
         [images(45), idle(10)] + replicas("web", 40, ramp(0, MONTH, 1)), "web", most=9),
    Case("five replicas beside an idle pod of 50%", MONTH,
         [images(15), idle(50)] + replicas("web", 5, ramp(0, MONTH, 5)), "web", most=1),
    Case("three replicas at 3 a second, and a job of 5.5%", 56000,
         [images(54), pod("job", job(55000, 5, 5.5, 300))] +
         replicas("web", 3, per_second(SMALL, 3, 0, DAY)), "web", most=1, sizes=(SMALL,)),
    Case("fifty replicas at 100,000 a second", T + 120,
         [images(80), idle(6)] + replicas("web", 50, per_second(BIG, 2000, T, 120)), "web",
         sizes=(BIG,)),
    *[Case(f"{count} fast replicas, whose replacements leak before the room is back", SOON,
           [images(38)] + replicas("web", count, ramp(T, 100, 270 / count)) +
           replacements(count, ramp(T + 20.5, 100, 270 / count)), "web")
      for count in (3, 20)],
    Case("fast replicas, whose replacements are replaced too before the room is back", SOON,
         [images(38)] + replicas("web", 3, ramp(T, 100, 90)) +
         replacements(3, ramp(T + 20.5, 100, 90)) +
         [pod(f"third-{n}", ramp(T + 22.4 + n / 50, 100, 90), workload="web") for n in range(3)],
         "web"),
    Case("replacements that unpack 1.5% together in a second stay", SOON,
         [images(38)] + replicas("web", 3, ramp(T, 100, 90)) +
         replacements(3, ramp(T + 20.5, 1, 0.5)), "web-0 web-1 web-2"),
    Case("so do replicas that churn beside a victim", SOON,
         [images(60), pod("leaker", fast(), workload="web")] +
         replicas("web", 3, [(T + t, v) for t, v in churn(6, 0.5, 600)]), "leaker"),
    Case("replicas that gain 2.5% together in 20 days stay, though a victim frees nothing", SOON,
         [images(60), pod("leaker", fast(), workload="web", kept_open=True),
          pod("web-x", plus(ramp(0, T + HOUR, 0.5), ramp(T + 100, 0.1, 0.3)), workload="web")] +
         replicas("web", 4, ramp(0, T + HOUR, 0.5)), "leaker"),
    Case("of a workload the replica that leaks goes, not its largest", MONTH,
         [images(30), pod("db-0", plus(ramp(600, 60, 40), churn(DAY, 0.2, MONTH)), workload="db"),
          pod("db-1", ramp(DAY, 29 * DAY, 25), workload="db")], "db-1"),
    Case("replicas that each loaded their data once, a day apart, are no leak", 5 * DAY,
         [images(20), pod("leaker", ramp(4 * DAY + HOUR, HOUR, 30))] +
         [pod(f"db-{n}", plus(ramp(n * DAY, 60, 15), ramp(4 * DAY, DAY, 0.1)), workload="db")
          for n in range(1, 5)], "leaker"),
    Case("but jobs that hang and pile up are", 2 * DAY,
         [images(60), idle(15)] +
         [pod(f"job-{n}", ramp(HOUR + n * 20 * MINUTE, 10, 0.3), workload="job")
          for n in range(80)], "job"),
    Case("seven replicas, of which one was deleted an hour before a build of 10%", SOON,
         [images(60), pod("build", job(T, 60, 10, 600)),
          pod("web-x", ramp(0, T, 4), workload="web", deleted=T - HOUR)] +
         replicas("web", 6, ramp(0, T + HOUR, 4)), "web"),
    Case("runners that grow all their lives, and replace each other, are no leak", SOON,
         [images(60), pod("leaker", ramp(0, T + HOUR, 9.5)), host("pull", ramp(T, 30, 6))] +
         [pod(f"runner-{n}", job(T - n * 10 * MINUTE, 80 * MINUTE, 4, 0), workload="runner")
          for n in range(-1, 25)], "leaker"),
    Case("replicas are still the cause after one of them was deleted", SOON,
         [images(46), host("pull", ramp(T - 20 * HOUR, 60, 13)), BUILD,
          pod("web-x", ramp(0, T, 13), workload="web", deleted=T - DAY)] +
         replicas("web", 2, ramp(0, T + HOUR, 13)), "web", most=1),

    # A cause that cannot be evicted is named.
    Case("images pile up beside an idle pod of 40%", MONTH,
         [images(0, ramp(0, MONTH, 54)), idle(40)], named="images"),
    Case("images pile up, and a pod leaks fast", SOON,
         [images(0, ramp(0, T, 80)), pod("leaker", fast())], "leaker"),
    Case("images of 54% are pulled, and at once a pod leaks 3,000 a second", 1000,
         [images(10, ramp(10, 60, 54)), idle(20, 0),
          pod("leaker", per_second(SMALL, 3000, 70, 400))], "leaker", sizes=(SMALL,)),
    Case("a DaemonSet leaks beside an idle pod of 60%", MONTH,
         [images(10), idle(60), daemonset("ds", ramp(DAY, 24 * DAY, 24))], named="ds"),
    Case("a DaemonSet leaks until nothing is free", MONTH,
         [images(10), idle(60), daemonset("ds", ramp(DAY, DAY, 50))], named="ds", least_percent=0),
    Case("a DaemonSet stops at 91.9%, and days later an app gains 0.2%", MONTH,
         [images(40), pod("app", plus(ramp(0, 60, 20), ramp(25 * DAY, 600, 0.2))),
          daemonset("ds", ramp(DAY, 60, 31.9))], named="ds"),
    Case("a DaemonSet leaks fast beside a cache that gains 3% in 20 days", SOON,
         [images(40), pod("cache", CACHE), daemonset("ds", fast(31))], named="ds"),
    Case("a DaemonSet leaks slowly beside that cache", MONTH,
         [images(40), pod("cache", CACHE), daemonset("ds", ramp(0, 23 * DAY, 31))], named="ds"),
    Case("nor does that cache go at the last moment, though its count swings", MONTH,
         [images(40), pod("cache", plus(CACHE, ramp(T, T, 3), churn(DAY, 0.3, MONTH))),
          daemonset("ds", ramp(0, MONTH, 36))], named="ds", least_percent=0),
    Case("a pod that loaded its data beside a larger pull stays when images are removed", MONTH,
         [images(84, ramp(T, 60, 5), [(T + DAY, 0), (T + DAY + 5, -1.2)]),
          pod("db", ramp(T, 60, 4.2))]),
    Case("four pods fill one hostPath beside an idle pod of 50%", MONTH,
         [images(15), idle(50)] + replicas("web", 4, ramp(0, 28 * DAY, 7), elsewhere=True),
         named="web-0"),
    Case("a host process leaks to 7% free and stops", MONTH,
         [images(10), idle(55), host("cron", ramp(T, 60, 28))], named="cron",
         more={"restarts": [T + 70, T + DAY]}),
    Case("a leaker behind a budget", T + HOUR,
         [images(10), idle(55), pod("leaker", fast(29), budget=True)], named="leaker"),

    # Room on its way back.
    Case("another process keeps the evicted leaker's files open", MONTH,
         [images(10), idle(55), pod("leaker", fast(), kept_open=True)], "leaker", named="leaker"),
    Case("that leaker keeps its blame against a smaller, slow one", 23 * DAY,
         [images(40), pod("app", ramp(0, MONTH, 9)),
          pod("leaker", ramp(0, MONTH, 60), kept_open=True)], "leaker", named="leaker"),
    Case("an idle pod has a day of grace, and another leaks fast", SOON,
         [images(50), pod("db", ramp(600, 60, 30), deleted=T - 60, grace=DAY),
          pod("leaker", fast())], "leaker"),
    Case("an idle pod has a day of grace, and another leaks slowly", T + 6 * HOUR,
         [images(50), pod("db", ramp(600, 60, 30), deleted=T - HOUR, grace=DAY),
          pod("leaker", ramp(0, 2 * T, 16))], "leaker", least_percent=11.9),

    # Nothing leaks.
    Case("a build of 50% ends at 15% free", SOON, [images(35), pod("build", job(T, 10, 50, 600))]),
    Case("a build at 15,000 a second ends at 24% free", SOON,
         [images(20), pod("build", job(T, 0.56 * 262144 / 15000, 56, 600))], sizes=(262144,)),
    Case("a build of 10% stays for ten minutes at 10% free", SOON,
         [images(80), pod("build", job(T, 10, 10, 600))]),
    Case("a slow build of 3% ends at 10.5% free", SOON,
         [images(86.5), pod("build", job(T, 600, 3, 60))]),
    Case("a build of 9% takes 15 minutes and ends at 11.8% free", T + HOUR,
         [images(79.2), pod("build", job(T - 15 * MINUTE, 15 * MINUTE, 9, 600))]),
    Case("a full node on which nothing grows", MONTH, [images(86), pod("db", flat(7))]),
    Case("an idle pod of 60% on a node found at 7% free", MONTH, [images(33), pod("db", flat(60))]),

    # The agent comes late.
    Case("birth times show a slow leak, which goes at the soft threshold", T + 2 * HOUR,
         [images(9), idle(50), pod("leaker", ramp(0, MONTH, 45))], "leaker", least_percent=10.9,
         more={"installed": T}),
    Case("birth times that are not confirmed yet spare a build", SOON,
         [images(25), pod("leaker", SLOW), BUILD], more={"installed": T - 60}),
    Case("a cache that turns over has the birth times of a leak, and stays", MONTH,
         [images(53), pod("cache", flat(40), lifetime=7 * DAY)], more={"installed": T}),
    Case("also if its count swings", T + 2 * DAY,
         [images(49), pod("cache", plus(flat(40), [(T + t, v) for t, v in churn(HOUR, 0.5, DAY)]),
                          lifetime=7 * DAY)], more={"installed": T}),
    Case("and it does not hold up the eviction of a leaker", T + HOUR,
         [images(45), pod("cache", flat(40), lifetime=14 * DAY), pod("leaker", ramp(T, HOUR, 36))],
         "leaker", least_percent=7, more={"installed": T}),
    Case("found under the kubelet's threshold, a pod that holds more than all else goes", 60,
         [images(30), pod("db", flat(66))], "db", least_percent=3.9),
    Case("but not if another pod took the last of the room", T + HOUR,
         [images(10), idle(60), daemonset("ds", ramp(T - DAY, HOUR, 26))], least_percent=3.9,
         more={"installed": T}),
    Case("nor if the agent saw the crossing", MONTH,
         [images(31), pod("db", flat(60))] + [host(f"h{n}", ramp(DAY, 60, 1)) for n in range(5)],
         least_percent=3.9),
]


def check(case, total, restarts, **settings):
    more = {**settings, **case.more, "restarts": restarts + case.more.get("restarts", [])}
    result = play(total, case.seconds, case.holders, **more)
    workloads = {holder["name"]: holder.get("workload") for holder in case.holders}
    goes = case.goes.split()
    gone = {name if name in goes else workloads[name] or name for name in result["evicted"]}
    held = [verdict["cause"] for verdict in result["verdicts"] if verdict["held"] != "none"]
    where = f"{total} in all, restarts {restarts}: {result['evicted']}"

    assert gone == set(goes), f"{where}, not {goes}\n{result['verdicts']}"
    assert len(result["evicted"]) <= (case.most or len(case.holders)), f"{where} are too many"
    assert result["least_percent"] >= case.least_percent, \
        f"{where}, {result['least_percent']}% free"
    assert case.named in (None, *held[-1:]), f"{where}, and named {held}"
    return result


def test_case(case):
    rng = random.Random(case.name)
    for total in case.sizes:
        plain = check(case, total, [])
        moments = [verdict["at"] for verdict in plain["verdicts"]] or [case.seconds]
        # Anywhere, and around the moments at which something is decided.
        for restart in [rng.uniform(0, case.seconds), moments[0] + case.seen_within,
                        moments[-1] + 1, max(moments[0] - rng.uniform(0, 100), 0)]:
            again = check(case, total, [round(restart, 3)])
            assert again["evicted"] == plain["evicted"] or case.name.startswith("fifty"), \
                f"{total} inodes: a restart at {restart} made it {again['evicted']}"


def tests():
    return [(case.name, lambda case=case: test_case(case)) for case in CASES]
