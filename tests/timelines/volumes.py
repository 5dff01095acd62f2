"""Nodes on which pods write to volumes: named ones, and random ones with and without them."""
import math
import random
from dataclasses import replace
from itertools import zip_longest

from curves import DAY, GIB, HOUR, MINUTE, churn, flat, job, play, plus, pod, ramp
from disks import AS_FOR_INODES
from named import MONTH, SOON, Case, T, check, idle, images, test_case
from seeded import SEEDS, between

DATA = "/mnt/data"
PODS = ("pod", "build")  # those of a random node that write to no volume
WRITERS = {"flags": ["--evict-writers"]}


def writer(name, curve, volume=DATA, **more):
    return pod(name, curve, volume=volume, **more)


def mounts(name, volume=DATA):
    """It is there all along, and writes nothing."""
    return writer(name, [(0, 0), (0, 0), (10 * MONTH, 0)], volume)


def in_turns(name, count, start, seconds, percent, volume=DATA, busy=1):
    """Pods of which each takes over from the last. The last one stays."""
    turn = seconds / count
    return [writer(f"{name}-{n}", ramp(start + n * turn, turn * busy, percent / count), volume,
                   workload=name.split(".")[0],
                   **({"deleted": start + (n + busy) * turn, "grace": 0} if n < count - 1 else {}))
            for n in range(count)]


def four(percent):
    return [writer(name, ramp(0, MONTH, percent)) for name in "abcd"]


def cache(percent):
    return pod("cache", ramp(0, MONTH, percent))


CASES = [
    Case("a lone writer's volume is named", MONTH,
         [images(15), idle(50), writer("web", ramp(0, MONTH, 29))], named=DATA),
    Case("a volume whose writer is replaced keeps its climb against a smaller one", MONTH,
         [images(47), cache(18)] + in_turns("web", 2, 0, MONTH, 29), named=DATA),
    Case("four unrelated writers of a volume outweigh a pod that gains more than each", MONTH,
         [images(51), cache(15)] + four(7), named=DATA),
    Case("a volume's four writers are each too small for a cause", MONTH,
         [images(88)] + four(1.5), named=DATA),
    Case("a CronJob's pods fill a volume over days", 10 * DAY,
         [images(52), pod("cache", ramp(0, 10 * DAY, 12))] +
         in_turns("job", 60, 0, 10 * DAY, 30, busy=0.01), named=DATA),
    Case("a CronJob that keeps a day's files in a volume does not shield a leaker", 10 * DAY,
         [images(55), writer("archive", flat(20)), pod("leaker", ramp(0, 10 * DAY, 9.5))] +
         [writer(f"job-{n}", job(n * 4 * HOUR, MINUTE, 0.7, DAY), workload="job",
                 deleted=n * 4 * HOUR + 2 * MINUTE, grace=0) for n in range(60)], "leaker"),
    Case("replicas with a volume each are replaced daily, and still outweigh a smaller pod", MONTH,
         [images(52), cache(13)] +
         [each for n in range(3) for each in
          in_turns(f"db.{n}", 30, 0, MONTH, 9, f"/mnt/pv{n}")]),
    Case("birth times show a volume that filled before the agent came", MONTH,
         [images(52), cache(12), writer("web", ramp(0, MONTH, 30))], named=DATA,
         more={"installed": T}),
    Case("a volume that was filled once before the agent came does not shield a leaker", MONTH,
         [images(25), writer("db", ramp(DAY, HOUR, 50)), pod("leaker", ramp(0, MONTH, 19))],
         "leaker", least_percent=11.9, more={"installed": T}),
    Case("no eviction waits for a volume's birth times", T + MINUTE,
         [images(40), writer("db", ramp(0, T, 40)), pod("leaker", ramp(T + 5, 45, 45))],
         "leaker", more={"installed": T}),
    Case("a database grows its volume beside a greater leak", MONTH,
         [images(55), writer("db", ramp(0, MONTH, 15)), pod("leaker", ramp(0, MONTH, 22))],
         "leaker", least_percent=11.9),
    Case("three databases grow their volumes beside a leak that is greater than each", MONTH,
         [images(47), pod("leaker", ramp(0, MONTH, 15))] +
         [writer(name, ramp(0, MONTH, 10), f"/mnt/{name}") for name in "abc"],
         "leaker", least_percent=11.9),
    Case("a database has grown its volume for weeks, and a pod leaks fast", SOON,
         [images(45), pod("leaker", ramp(T, 300, 90))] + in_turns("db", 3, 0, MONTH, 55), "leaker",
         least_percent=7),
    Case("a volume that has stopped keeps the blame after its writers have gone", MONTH,
         [images(55), pod("cache", ramp(0, MONTH, 3))] +
         [writer(name, ramp(T, 100, 9), deleted=T + HOUR) for name in "abcd"], named=DATA),
    Case("--evict-writers takes the writer of a volume, and no pod that only mounts it", MONTH,
         [images(15), idle(50), mounts("reader"), writer("web", ramp(0, MONTH, 29))], "web",
         more=WRITERS),
    Case("--evict-writers takes a writer that has but a part of its volume's climb", MONTH,
         [images(62), mounts("reader"), writer("big", ramp(0, MONTH, 10))] +
         [writer(name, ramp(0, MONTH, 4.5)) for name in "abcd"], "big", more=WRITERS),
    Case("--evict-writers finds nobody to take from a volume whose writer has gone", MONTH,
         [images(62), mounts("reader"), writer("web", ramp(T, 100, 31), deleted=T + 99.9,
                                               budget=True, grace=0)],
         named=DATA, more=WRITERS),
]


def for_both_resources(case):
    test_case(case)
    flags = AS_FOR_INODES["flags"] + case.more.get("flags", [])
    check(replace(case, more={**case.more, **AS_FOR_INODES, "flags": flags}), 100 * GIB, [])


def without_volumes_the_smaller_pod_goes():
    """Or the cases above would show nothing."""
    for case in CASES[1], CASES[2], CASES[7]:
        result = play(1500000, case.seconds, case.holders, volumes=False, **case.more)
        assert result["evicted"] == ["cache"], (case.name, result["evicted"])


def the_sentence_names_the_volume_and_its_writers():
    holders = [images(60), mounts("reader"), writer("a", ramp(0, 1000, 20), claim="shop/data"),
               writer("b", ramp(0, 1000, 13), deleted=1100, grace=0)]
    holders[2].update(deleted=1200, grace=0)
    both, one, none = play(1000000, 1300, holders, asks=[990, 1150, 1250])["answers"]
    assert "is volume /mnt/data (claim shop/data), which outlives" in both["summary"], both
    assert both["summary"].endswith("It is written by default/a and default/b."), both
    assert one["summary"].endswith("written by default/a, and earlier by default/b."), one
    assert "mounted by default/reader, and written earlier by default/" in none["summary"], none
    assert [answer.get("writer") for answer in (both, one, none)] == ["a", "a", None]


def a_workload_that_is_the_cause_names_its_volume():
    holders = [images(60)] + [writer(f"db-{n}", ramp(0, 1000, 17 - n), f"/mnt/pv{n}", workload="db")
                              for n in range(2)]
    last = play(1000000, 1000, holders)["verdicts"][-1]
    assert last["cause"] == "db-0" and last["summary"].endswith("are in volume /mnt/pv0."), last


def a_volume_and_its_writers_count_once_in_the_pace():
    for holders in ([writer("web", ramp(0, 40 * DAY, 40))],
                    [writer(name, ramp(0, 40 * DAY, 10)) for name in "abcd"],
                    in_turns("web", 5, 0, 40 * DAY, 40), in_turns("job", 80, 0, 40 * DAY, 40)):
        answer, = play(6553600, T, [images(58)] + holders, asks=[T])["answers"]
        assert "the soft threshold in 10 days" in answer["summary"], (len(holders), answer)


def random_node(seed):
    """Volumes and pods that grow side by side, none of them sure to be the greatest."""
    rng = random.Random(seed)
    seconds = between(rng, 10 * MINUTE, MONTH)
    shares = [rng.random() for _ in range(rng.randrange(2, 6))]
    growth = rng.uniform(8, 50)
    holders = [images(rng.uniform(89, 94.5) - growth),
               pod("app", plus(flat(0.1), churn(seconds / 7, 0.1, seconds)))]
    for n, share in enumerate(shares):
        percent, start = growth * share / sum(shares), rng.choice([0, rng.uniform(0, seconds / 2)])
        if n == 0:
            holders.append(pod("pod", ramp(start, seconds - start, percent)))
            continue
        volume = f"/mnt/pv{rng.choice([1, n])}"
        holders += [mounts(f"reader-{n}", volume)]
        holders += in_turns(f"{rng.choice(['web', n])}.{n}", rng.choice([1, 1, 2, 3, 12]), start,
                            seconds - start, percent, volume, rng.choice([1, 1, 0.1]))
    if rng.random() < 0.3:
        holders.append(pod("build", job(rng.uniform(0.8, 1) * seconds, 30, rng.uniform(1, 6), 300)))
    more = {"restarts": sorted(rng.uniform(0, seconds) for _ in range(rng.randrange(3))),
            "installed": rng.choice([0, 0, rng.uniform(0, seconds)])}
    more["restarts"] = [at for at in more["restarts"] if at > more["installed"]]
    return rng.choice([65536, 1500000, 65536000]), seconds, holders, more


def evictions(node, **settings):
    total, seconds, holders, more = node
    return [(verdict["at"], verdict["cause"]) for verdict in
            play(total, seconds, holders, **more, **settings)["verdicts"]
            if verdict["held"] == "none"]


def compare(**settings):
    """Until a volume spares a pod, the same pods go. From then on the two nodes differ."""
    spared, gone = 0, set()
    for seed in range(SEEDS // 10 + 1):
        node = random_node(seed)
        ours, theirs = evictions(node, **settings), evictions(node, volumes=False, **settings)
        where = f"seed {seed}: {ours}, and without volumes {theirs}"
        gone |= {name for _, name in ours}
        assert {name for _, name in theirs} - {name for _, name in ours} <= set(PODS), where
        for (at, name), (due, other) in zip_longest(ours, theirs, fillvalue=(math.inf, None)):
            # The looks that are left out are not the same on both.
            slack = node[1] / 200
            if name != other or abs(at - due) > slack:
                assert other in PODS and at >= due - slack, where
                spared += 1
                break
    assert spared and "pod" in gone and not any(name.startswith("reader") for name in gone), gone
    return gone - set(PODS)


def random_nodes_differ_first_by_a_pod_that_a_volume_spares():
    assert not compare()


def random_nodes_lose_each_writer_that_would_go_without_volumes():
    assert compare(**WRITERS)


def tests():
    return [("volumes: " + case.name, lambda case=case: for_both_resources(case))
            for case in CASES] + \
        [("volumes: " + test.__name__.replace("_", " "), test) for test in (
            without_volumes_the_smaller_pod_goes, the_sentence_names_the_volume_and_its_writers,
            a_workload_that_is_the_cause_names_its_volume,
            a_volume_and_its_writers_count_once_in_the_pace,
            random_nodes_differ_first_by_a_pod_that_a_volume_spares,
            random_nodes_lose_each_writer_that_would_go_without_volumes)]
