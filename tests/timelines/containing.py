"""Containment: who gets a cap, that nobody else does or goes, and that the kubelet never acts."""
from curves import (DAY, HOUR, MINUTE, batches, daemonset, flat, host, in_use, job, play, plus,
                    pod, ramp, replicas, unused)
from observing import random_node, replay
from seeded import SEEDS, Node

TOTAL = 1000000
D20 = 20 * DAY
FAST = ramp(D20, 300, 80)
CACHE = pod("cache", ramp(0, D20, 3))
IDLE = [in_use(flat(50)), pod("db", ramp(0, 60, 30))]
LEAK = ramp(HOUR, HOUR, 30)  # beside IDLE, `hard` fires 24 minutes after it begins
SHIPPER = daemonset("ds", LEAK)
# It is contained at 12%, nearly all of that is deleted, and it leaks on.
CLEANED = [*ramp(HOUR, HOUR / 2, 15), (2 * HOUR, 15), (2 * HOUR + 1, 3.1), (3 * HOUR, 33)]


def service(name, curve, **more):
    return {**host(name, curve), "listed": True, **more}


def runs(name, count, period, percent, start=HOUR, **more):
    """The pods of a CronJob. Each is there two seconds before it writes, and leaves its files."""
    return [pod(f"{name}-{n}", [(at - 3, 0), (at - 2, 0), *ramp(at, 2, percent), (at + 9, percent)],
                workload=name, deleted=at + 5, grace=1, **more)
            for n in range(count) for at in [start + n * period]]


# Each has the holders, the seconds, who is contained (or the start of all their names), who is
# evicted, and more of the node.
CASES = {
    "a DaemonSet that leaks for a month beside an idle pod of 60%": (
        [in_use(flat(10)), pod("db", ramp(0, 60, 60)), daemonset("ds", ramp(DAY, 29 * DAY, 29))],
        30 * DAY, {"ds"}, [], {"restarts": [25 * DAY, 29 * DAY]}),
    "a fast DaemonSet beside a cache that gained 3% in 20 days": (
        [in_use(flat(40)), CACHE, daemonset("ds", FAST)], 21 * DAY, {"ds"}, [], {}),
    "a slow DaemonSet beside that cache": (
        [in_use(flat(55)), CACHE, daemonset("ds", ramp(0, 30 * DAY, 60))], 30 * DAY,
        {"ds"}, [], {}),
    "nobody for images that pile up beside an idle pod": (
        [in_use(ramp(0, 30 * DAY, 54)), pod("db", ramp(0, 60, 40))], 30 * DAY, set(), [], {}),
    "nobody for images that pile up, and evicts a pod that leaks": (
        [in_use(ramp(0, D20, 80)), pod("leaker", FAST)], 21 * DAY, set(), ["leaker"], {}),
    "nobody for a DaemonSet that stops at 91.9%": (
        [in_use(flat(60)), daemonset("ds", ramp(DAY, 60, 31.9))], 2 * DAY, set(), [], {}),
    "nobody for a host process that is not listed": (
        [*IDLE, host("cron", ramp(HOUR, HOUR, 14))], DAY, set(), [], {}),
    "20,000 a second on 262,144 inodes": (
        [*IDLE, daemonset("ds", ramp(HOUR, 13.1, 100))], 2 * HOUR, {"ds"}, [], {"total": 262144}),
    "that behind a budget": (
        [*IDLE, pod("web", ramp(HOUR, 13.1, 100), budget=True)], 2 * HOUR, {"web"}, [],
        {"total": 262144}),
    "replicas behind a budget, and not their idle sibling": (
        [*IDLE, *replicas("web", 3, ramp(HOUR, 600, 10), budget=True),
         pod("idle", flat(1), workload="web", budget=True)], 2 * HOUR, "web-", [], {}),
    "forty slow replicas that write to a hostPath": (
        [*IDLE, *replicas("web", 40, ramp(HOUR, DAY, 1), volume="/data")], 2 * DAY, "web-", [], {}),
    "an idle replica once it leaks too": (
        [*IDLE, pod("web-0", LEAK, workload="web", elsewhere=True),
         pod("web-1", plus(flat(0.1), ramp(5 * HOUR, HOUR, 10)), workload="web", elsewhere=True)],
        DAY, {"web-0", "web-1"}, [], {}),
    "the writers that fill a volume, and not a quiet one": (
        [*IDLE, pod("quiet", ramp(0, DAY, 1), volume="/data"),
         *[pod(f"writer-{n}", ramp(HOUR, 5 * HOUR, 4 + n), volume="/data") for n in range(4)]],
        DAY, "writer-", [], {}),
    "the replacement of a writer, and not a quiet one": (
        [*IDLE, pod("quiet", ramp(0, DAY, 1.5), volume="/data"),
         pod("web-0", LEAK, workload="web", volume="/data", deleted=3 * HOUR),
         pod("web-1", [(4 * HOUR - 9, 0), (4 * HOUR - 5, 0), *ramp(4 * HOUR, 10, 30)],
             workload="web", volume="/data")], DAY, "web-", [],
        {"least": 6, "held": "no_suspect"}),  # the volume has gained another 1%
    "a CronJob whose pods each leave a few files in a volume": (
        [*IDLE, pod("quiet", ramp(0, DAY, 1), volume="/data"),
         pod("other", ramp(0, DAY, 1.5), volume="/other"),
         *runs("cron", 170, MINUTE, 0.1, volume="/data")], 5 * HOUR, "cron-", [], {"least": 7}),
    "that where no volume is known": (
        [*IDLE, *runs("cron", 170, MINUTE, 0.1, volume="/data")], 5 * HOUR, "cron-", [],
        {"volumes": False, "least": 7}),
    "a host service": ([*IDLE, CACHE, service("cron", LEAK)], DAY, {"cron"}, [], {}),
    "a host service that exits when it is refused, and is restarted": (
        [in_use(flat(80)), pod("cache", ramp(0, 3 * HOUR, 3)),
         service("cron", ramp(2 * HOUR, HOUR, 30), restart=10)], 3 * HOUR, {"cron"}, [],
        {"restarts": [2.8 * HOUR], "least": 6}),
    "three leaks at once": (
        [*IDLE, *[daemonset(f"ds-{n}", ramp(HOUR, HOUR, 20 - 3 * n)) for n in range(3)]], DAY,
        {"ds-0", "ds-1", "ds-2"}, [], {}),
    "three fast leaks at once": (
        [*IDLE, *[daemonset(f"ds-{n}", ramp(HOUR, 20, 40 - 3 * n)) for n in range(3)]], DAY,
        {"ds-0", "ds-1", "ds-2"}, [], {}),
    "three leaks one after the other": (
        [*IDLE, *[daemonset(f"ds-{n}", ramp(HOUR + n * DAY, 9 * HOUR, 30)) for n in range(3)]],
        4 * DAY, {"ds-0", "ds-1", "ds-2"}, [], {}),
    "three fast leaks one after the other": (
        [*IDLE, *[daemonset(f"ds-{n}", ramp(HOUR + n * HOUR, 300, 30)) for n in range(3)]], DAY,
        {"ds-0", "ds-1", "ds-2"}, [], {"least": 5.05}),
    "a slow third leak, and not a pod that climbed before": (
        [*IDLE, daemonset("cache", plus(ramp(0, D20, 1.2), ramp(D20, D20, 0.1))),
         *[daemonset(f"ds-{n}", ramp(D20 + n * HOUR, 300, 30)) for n in range(2)],
         daemonset("ds-2", ramp(D20 + DAY, D20, 10))], D20 + 3 * DAY,
        {"ds-0", "ds-1", "ds-2"}, [], {"least": 5.05}),
    "a leak, and evicts no pod with a small climb for the room which a build has left": (
        [in_use(flat(85.5)), daemonset("ds", ramp(18, 30, 5.5)), pod("build", ramp(12, 86, 4.2)),
         pod("late", ramp(360, 60, 1))], HOUR, {"ds"}, [], {"least": 4}),
    "two leaks, and evicts no job that fits in what they have left": (
        [*IDLE, *[daemonset(f"ds-{n}", ramp(HOUR + n * HOUR, 300, 30)) for n in range(2)],
         pod("job", job(5 * HOUR, 10, 0.1, 600))], DAY, {"ds-0", "ds-1"}, [], {}),
    "a leak, and evicts no job once a pull has crossed the kubelet's threshold": (
        [*IDLE, SHIPPER, host("pull", ramp(5 * HOUR, 60, 3.5)),
         pod("job", job(6 * HOUR, 10, 1, 600))], DAY, {"ds"}, [], {"least": 3}),
    "a leak again that was released at 10% free, and not a greater climb": (
        [in_use(flat(70)), daemonset("cache", ramp(0, 2 * D20, 7)),
         host("tmp", [(0, 3), (D20, 3), (D20 + 1, 0.3)]),
         daemonset("ds", ramp(18 * DAY, 4 * DAY, 300))], D20 + DAY, {"ds"}, [], {"least": 7}),
    "a first leak, and evicts a second": (
        [*IDLE, SHIPPER, pod("second", ramp(5 * HOUR, HOUR, 30))], DAY, {"ds"}, ["second"], {}),
    "a leak, and not a protected pod that then loads 2.5%": (
        [*IDLE, SHIPPER, daemonset("loader", ramp(5 * HOUR, 30, 2.5)),
         pod("build", job(3 * HOUR, 30, 1.8, 600))], DAY, {"ds"}, [], {}),
    "a leak that would stop at 5.5% free, and not a pod that then gains 1%": (
        [*IDLE, daemonset("ds", ramp(HOUR, HOUR, 14.5)), daemonset("app", ramp(5 * HOUR, HOUR, 1))],
        DAY, {"ds"}, [], {}),
    "a leak again that was released just above the threshold": (
        [in_use(flat(70)), pod("cache", ramp(0, DAY, 6)),
         host("tmp", [(0, 3), *[(11 * HOUR + n * HOUR + at, 3 - 0.4 * n - fall)
                                for n in range(6) for at, fall in ((0, 0), (1, 0.4))]]),
         daemonset("ds", ramp(10 * HOUR, 14 * HOUR, 300))], 17 * HOUR, {"ds"}, [], {"least": 7}),
    "twenty replicas again that were released, and write in turns": (
        [in_use(flat(80)), host("tmp", [(0, 3), (9 * HOUR, 3), (9 * HOUR + 1, 2.95)]),
         *[pod(f"web-{n}", batches(n * MINUTE, 20 * MINUTE, 5, 0.025, 72), workload="web",
               elsewhere=True) for n in range(20)]], DAY, "web-", [], {"least": 7.7}),
    "nobody while unused images cover the shortfall": (
        [in_use(flat(60)), unused(flat(28)), daemonset("ds", ramp(HOUR, HOUR, 6))], DAY,
        set(), [], {}),
    "nobody for a spool that only regains what it had": (
        [in_use(flat(86)), host("pull", ramp(10.5 * HOUR, 60, 1.5)),
         daemonset("spool", [(n * HOUR + at, percent) for n in range(0, 20, 2) for at, percent in
                             ((0, 0), (HOUR, 5.5), (1.9 * HOUR, 5.5))])], DAY, set(), [], {}),
    "a leak each time, whose container's layer is freed after it exits": (
        [*IDLE, daemonset("ds", [(n * 600 + at, percent) for n in range(1, 9) for at, percent in
                                 ((0, 0), (300, 30), (500, 30))])], 5300, {"ds"}, [], {}),
    "a leak as early as before, after its files were deleted": (
        [*IDLE, daemonset("ds", CLEANED)], 4 * HOUR, {"ds"}, [], {"least": 7.9}),
    "a leak in a volume as early as before": (
        [*IDLE, pod("web", CLEANED, volume="/data")], 4 * HOUR, {"web"}, [], {"least": 7.9}),
    "the replacement of a contained pod as early as that pod": (
        [*IDLE, pod("ds-0", CLEANED[:4], kind="daemonset", workload="ds", deleted=2.2 * HOUR),
         pod("ds-1", ramp(2.1 * HOUR, HOUR, 30), kind="daemonset", workload="ds")], 4 * HOUR,
        {"ds-0", "ds-1"}, [], {"least": 7.9}),
    "a leak, and evicts no cache under `soft` while it is released": (
        [in_use(flat(70)), pod("cache", ramp(0, 2 * DAY, 7)),
         host("tmp", [(0, 3), (47 * HOUR, 3), (47 * HOUR + 1, 1.5)]),
         daemonset("ds", ramp(46 * HOUR, 600, 30))], 3 * DAY, {"ds"}, [], {"held": "protected"}),
    "any cause while evict is off": (
        [*IDLE, CACHE, pod("leaker", LEAK), pod("build", job(5 * HOUR, 30, 2.5, 600))], DAY,
        {"leaker"}, [], {"observe": True}),
    "a leak until evict is turned on, and then evicts it": (
        [*IDLE, pod("leaker", LEAK)], DAY, {"leaker"}, ["leaker"],
        {"observe": True, "enforced": 5 * HOUR}),
}


def case_test(holders, seconds, contained, evicted, more):
    def test():
        node = {"total": TOTAL, "least": 5, "held": "contained", **more}
        least, held = node.pop("least"), node.pop("held")
        result = play(node.pop("total"), seconds, holders, contain=True, **node)
        story = {key: result[key] for key in ("contained", "evicted", "least_percent")}
        names = set(result["contained"])
        if isinstance(contained, str):
            assert names and all(name.startswith(contained) for name in names), story
        else:
            assert names == contained, story
        assert result["evicted"] == evicted and result["least_percent"] > least, story
        if contained and not evicted:
            assert result["verdicts"][-1]["held"] == held, result["verdicts"][-3:]
    return test


def forecast_test(holders, seconds, _contained, _evicted, more):
    def test():
        node = {"total": TOTAL, **more}
        enforced = play(node.pop("total"), seconds, holders, contain=True, **node)
        observed = replay(enforced, contain=False)
        assert set(observed["contained"]) == set(enforced["contained"]), observed
        assert not any(row["active"] or row["refused"] for row in observed["contained"].values())
    return test


FORECAST = ("a slow DaemonSet beside that cache", "a host service", "three leaks at once",
            "the writers that fill a volume, and not a quiet one",
            "a leak, and not a protected pod that then loads 2.5%",
            "a leak that would stop at 5.5% free, and not a pod that then gains 1%")


def a_restarted_service_stays_the_cause():
    holders, seconds, *_ = CASES["a host service that exits when it is refused, and is restarted"]
    result = play(TOTAL, seconds, holders, contain=True)
    later = [(verdict["held"], verdict["cause"]) for verdict in result["verdicts"]
             if verdict["at"] >= result["contained"]["cron"]["at"]]
    assert later == [("contained", "cron")], later[:5]


def random_nodes_stay_above_the_kubelet():
    for seed in range(SEEDS // 20 + 1):
        node = Node(seed)
        kinds = [{"kind": "daemonset"}, {"volume": "/data"}, {"elsewhere": True}]
        if 4 / node.speed < MINUTE:  # it is asked for every five seconds, from `soft` on
            kinds.append({"budget": True})
        node.add_leak(**node.rng.choice(kinds))
        result = play(node.total, node.end, node.holders, restarts=node.restarts, contain=True)
        story = seed, result["contained"], result["evicted"], result["least_percent"]
        assert result["contained"] and not result["evicted"], story
        assert all(name.startswith("leaker") for name in result["contained"]), story
        assert result["least_percent"] > 5, story


def random_nodes_are_forecast():
    named, differ, lost_by_evicting, lost = 0, [], 0, 0
    for seed in range(SEEDS // 10 + 1):
        _, evicting = random_node(seed)
        enforced = replay(evicting, contain=True)
        observed = replay(evicting, contain=False, observe=True)
        if set(observed["contained"]) != set(enforced["contained"]):
            differ.append((seed, observed, enforced))
        assert all(name.startswith("shipper") for name in enforced["contained"]), (seed, enforced)
        lost_by_evicting += evicting["least_free"] < TOTAL // 20
        lost += enforced["least_free"] < TOTAL // 20
        named += len(enforced["contained"])
    # Observing takes the same pods for evicted as it would without containment.
    assert len(differ) <= SEEDS // 5000, differ
    assert named >= SEEDS // 100
    assert lost <= lost_by_evicting // 4, (lost, lost_by_evicting)


def tests():
    return [(f"containment takes {name}", case_test(*case)) for name, case in CASES.items()] + [
        (f"containment is forecast for {name}", forecast_test(*CASES[name])) for name in FORECAST
    ] + [("containment names a service while it is restarted", a_restarted_service_stays_the_cause),
         ("containment stops the leak on random nodes, and nobody else",
          random_nodes_stay_above_the_kubelet),
         ("containment is forecast on random nodes with several leaks", random_nodes_are_forecast)]
