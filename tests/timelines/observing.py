"""Observing against enforcing: the same node is played both ways, and with some namespaces only."""
import json
import os
import random
import subprocess

from curves import DAY, HOUR, daemonset, flat, host, job, play, pod, ramp, replicas
from seeded import SEEDS, Node, between

TOTAL = 1000000


def replay(result, **changes):
    text = json.dumps({**json.loads(result["input"]), **changes})
    return json.loads(subprocess.run([os.environ["TIMELINE"]], input=text, text=True,
                                     stdout=subprocess.PIPE, check=True).stdout)


def team(name, *holders):
    return [{**holder, "namespace": name} for holder in holders]


BASE = host("images", flat(78))
FIRST_LEAK = pod("first", ramp(HOUR, 10 * HOUR, 11))

# Each has the holders, who goes when all is enforced, and more of the node. The namespace `watched`
# is the one that is left out of --enforce-namespaces.
CASES = {
    "replicas that must go one after the other": (
        [BASE, *team("watched", *replicas("web", 8, ramp(HOUR, 20 * HOUR, 2.5)))], 4, {}),
    "a second leak beside a first that is still the greatest": (
        [host("images", flat(82)), *team("watched", pod("first", ramp(HOUR, 30 * HOUR, 10))),
         pod("second", ramp(22 * HOUR, 6 * HOUR, 7))], {"first", "second"}, {}),
    "a build that fits once the leak is gone": (
        [BASE, *team("watched", FIRST_LEAK), pod("build", job(20 * HOUR, 60, 9, 600))],
        {"first"}, {"restarts": [15 * HOUR, 20 * HOUR + 30]}),
    "a pod that takes the last moment's room": (
        [BASE, *team("watched", pod("first", ramp(HOUR, HOUR, 15))),
         pod("job", ramp(5 * HOUR, 600, 4))], {"first"}, {}),
    "a build long after the pressure has ended": (
        [BASE, *team("watched", pod("first", ramp(HOUR, HOUR, 9))),
         host("pull", job(2 * HOUR - 60, 30, 6, 300)), pod("build", job(DAY, 60, 8, 600))],
        {"first"}, {}),
    "the greatest climb after a pod that holds most, with no history": (
        [*team("watched", pod("first", ramp(0, 60, 70))), pod("db", ramp(0, 60, 26)),
         pod("job", ramp(2 * HOUR, 600, 3))], {"first"}, {"installed": HOUR}),
    "a writer to a hostPath, with --evict-writers": (
        [BASE, *team("watched", pod("first", ramp(HOUR, 10 * HOUR, 18), elsewhere=True)),
         pod("job", ramp(12 * HOUR, 600, 2.5))], {"first"}, {"flags": ["--evict-writers"]}),
    "a second leak beside a DaemonSet": (
        [host("images", flat(70)), daemonset("shipper", ramp(HOUR, 10 * HOUR, 19)),
         *team("watched", pod("first", ramp(12 * HOUR, 600, 5))),
         pod("second", ramp(14 * HOUR, 600, 5))], {"first", "second"}, {}),
}


def case_test(holders, gone, more):
    def test():
        enforced = play(TOTAL, 2 * DAY, holders, **more)
        evicted = set(enforced["evicted"])
        assert gone in (evicted, len(evicted)), enforced["evicted"]

        observing = replay(enforced, observe=True)
        assert not observing["evicted"] and set(observing["observed"]) == evicted, observing

        watched = {holder["name"] for holder in holders if "namespace" in holder}
        partly = replay(enforced, flags=more.get("flags", []) + ["--enforce-namespaces=default"])
        assert set(partly["observed"]) == evicted & watched, partly
        assert set(partly["evicted"]) == evicted - watched, partly
    return test


def a_cause_that_stops_beside_an_observed_pod_keeps_its_blame():
    """Only the room that `first` still holds keeps the node under the hard threshold."""
    for second, gone in (daemonset, []), (host, []), (pod, ["second"]):
        holders = [host("images", flat(74)), pod("cache", ramp(0, 8 * DAY, 3.5)),
                   pod("first", ramp(HOUR, HOUR, 11)), host("pull", job(0, 60, 4, 3 * HOUR)),
                   second("second", ramp(5 * DAY, HOUR, 5.5))]
        result = play(TOTAL, 8 * DAY, holders, observe=True, enforced=7 * DAY, asks=[6 * DAY])
        assert list(result["observed"]) == ["first"], result["observed"]
        assert result["evicted"] == gone, result["evicted"]
        assert result["answers"][0]["cause"] == "second", result["answers"]

        # One that stays observed keeps the projection going.
        holders += team("watched", pod("spool", [(0, 0), (60, 15), (600, 15), (602, 0.1)]))
        result = play(TOTAL, 8 * DAY, holders, observe=True, enforced=7 * DAY,
                      flags=["--enforce-namespaces=default"])
        assert set(result["observed"]) == {"first", "spool"}, result["observed"]
        assert result["evicted"] == gone, result["evicted"]


def random_node(seed):
    """Several leaks and builds in three namespaces. Together they never fill the filesystem."""
    rng = random.Random(seed)
    span = between(rng, 60, 3 * DAY)
    used = rng.uniform(74, 86)
    holders, left = [host("images", flat(used - 30)), pod("db", flat(30))], 99.5 - used
    for n in range(rng.randrange(2, 6)):
        size = left * rng.uniform(0.3, 0.8)
        left -= size
        start, seconds = rng.uniform(0, span), span * between(rng, 0.05, 1)
        made = rng.choice([
            [pod(f"leak-{n}", ramp(start, seconds, size))],
            [pod(f"leak-{n}", ramp(start, seconds, size))],
            [pod(f"web{n}-{i}", ramp(start, seconds, size * share), workload=f"web{n}")
             for i, share in enumerate((0.45, 0.33, 0.22))],
            [pod(f"build-{n}", job(start, min(seconds, 120), size, 600))],
            [daemonset(f"shipper-{n}", ramp(start, seconds, size))],
        ])
        holders += team(rng.choice("abc"), *made)
    restarts = sorted(rng.uniform(0, 2 * span) for _ in range(rng.randrange(3)))
    return holders, play(TOTAL, 2 * span + 900, holders, restarts=restarts)


def random_nodes_are_forecast():
    went, differ = 0, []
    for seed in range(SEEDS // 10 + 1):
        holders, enforced = random_node(seed)
        evicted = set(enforced["evicted"])
        ours = {holder["name"] for holder in holders if holder.get("namespace") == "a"}
        observing = replay(enforced, observe=True)
        partly = replay(enforced, flags=["--enforce-namespaces=a"])
        story = f"seed {seed}: {enforced['evicted']}, {observing}, {partly}"
        assert not observing["evicted"] and set(partly["evicted"]) <= evicted & ours, story
        if (set(observing["observed"]), set(partly["evicted"]), set(partly["observed"])) != (
                evicted, evicted & ours, evicted - ours):
            differ.append(story)
        went += len(evicted)
    # Growth that takes seconds can turn on the moment at which a victim's room is back.
    assert len(differ) <= SEEDS // 2000, differ
    assert went > SEEDS / 20


def bystanders_of_an_observed_leak_stay():
    for seed in range(SEEDS // 25 + 1):
        node = Node(seed)
        node.add_leak(namespace="watched")
        node.add_bursts()
        result = play(node.total, node.end, node.holders, restarts=node.restarts,
                      flags=["--enforce-namespaces=default"])
        story = f"seed {seed}: {result['evicted']}, {result['observed']}"
        assert not result["evicted"] and result["observed"], story
        assert all(name.startswith("leaker") for name in result["observed"]), story


def tests():
    return [(f"observing forecasts {name}", case_test(*case)) for name, case in CASES.items()] + [
        ("observing keeps the blame on a cause that has stopped, for when eviction is turned on",
         a_cause_that_stops_beside_an_observed_pod_keeps_its_blame),
        ("observing forecasts who goes on random nodes, with no namespace enforced or one",
         random_nodes_are_forecast),
        ("observing a leak that fills a random node costs no bystander its place",
         bystanders_of_an_observed_leak_stay)]
