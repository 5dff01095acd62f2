"""Random nodes, each from a seed: one leak among idle pods, builds, image pulls and restarts."""
import math
import os
import random

from curves import (DAY, HOUR, at, batches, churn, daemonset, host, job, play, plus, pod, ramp)

SEEDS = int(os.environ.get("SEEDS", "500"))


def between(rng, low, high):
    """Evenly spread over the orders of magnitude."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


class Node:
    """Whatever else happens, the node would stay above 5.5% free without the leak."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.rate = between(rng, 0.1, 100000)
        # A month must do to fill it. At the other end, a leak must last for two looks at least.
        sizes = [size for size in (65536, 262144, 1500000, 6553600, 65536000)
                 if 2 <= size / self.rate <= 60 * DAY]
        self.total = rng.choice(sizes)
        self.speed = 100 * self.rate / self.total  # percent a second
        self.used = rng.uniform(max(20, 92 - self.speed * 25 * DAY), 83)
        self.start = rng.uniform(HOUR, 3 * DAY)
        self.to_hard = (92 - self.used) / self.speed
        self.end = self.start + self.to_hard + 6 / self.speed + 10
        self.holders = []
        self.add_idle()
        self.restarts = sorted(rng.choice([rng.uniform(0, self.end), self.late()])
                               for _ in range(rng.randrange(4)))

    def late(self):
        """A moment at which the node is between 17% free and the hard threshold."""
        return self.start + self.to_hard - self.rng.uniform(0, 9) / self.speed

    def add_idle(self):
        rng, left = self.rng, self.used
        for n in range(rng.randrange(1, 7)):
            size = rng.uniform(0, left * 0.9)
            left -= size
            seconds = between(rng, 1, 600)
            load = ramp(rng.uniform(0, self.start - 2 * seconds), seconds, size)
            wobble = churn(self.end / between(rng, 1, 100), rng.uniform(0, 0.1), self.end)
            self.holders.append(pod(f"idle-{n}", plus(load, wobble),
                                    workload=rng.choice([None, None, "db"])))
        self.holders.append(host("images", ramp(0, rng.uniform(1, 600), left)))

    def add_leak(self, make=pod, upto=100, **more):
        rng = self.rng
        count = rng.choice([1, 1, rng.randrange(2, 7), rng.randrange(2, 51)])
        weights = [rng.uniform(0.5, 1.5) for _ in range(count)]
        seconds = upto / self.speed
        for n, weight in enumerate(weights):
            percent = upto * weight / sum(weights)
            curve = ramp(self.start, seconds, percent)
            if rng.random() < 0.2 and seconds > HOUR:
                steps = int(upto * 2)
                period = seconds / steps
                curve = batches(self.start + rng.uniform(0, period), period, period / 20,
                                percent / steps, steps)
            self.holders.append({**make(f"leaker-{n}", curve), "workload": "leaker", **more})

    def add_bursts(self):
        """Builds and pulls, each smaller than the leak is by then, and one at a time."""
        rng, free_at = self.rng, 0
        for n, start in enumerate(sorted(self.late() for _ in range(rng.randrange(3)))):
            leaked = (start - self.start) * self.speed
            size = rng.uniform(0, min(leaked * 0.8, 8))
            seconds = max(between(rng, 1, 300), size / 0.5)
            if start < free_at or size <= 0:
                continue
            free_at = start + seconds + 600
            if rng.random() < 0.5:
                self.holders.append(pod(f"build-{n}", job(start, seconds, size, 600)))
            else:
                self.holders.append(host(f"pull-{n}", ramp(start, seconds, size / 2)))

    def play(self):
        return play(self.total, self.end, self.holders, restarts=self.restarts)


def describe(seed, node, result):
    return (f"seed {seed}, {node.rate:.3g} a second on {node.total}: {result['evicted']}, "
            f"{result['least_percent']:.2f}% free\n{result['verdicts'][:6]}")


def a_leak_that_can_be_evicted():
    tipped_over = 0
    for seed in range(SEEDS):
        node = Node(seed)
        node.add_leak()
        node.add_bursts()
        result = node.play()
        assert result["evicted"], describe(seed, node, result)
        assert all(name.startswith("leaker") for name in result["evicted"]), \
            describe(seed, node, result)
        assert result["least_percent"] >= 5, describe(seed, node, result)
        first = next(verdict for verdict in result["verdicts"] if verdict["held"] == "none")
        tipped_over += any(holder["name"].startswith(("build", "pull")) and
                           at(holder["points"], first["at"]) > 0 for holder in node.holders)
    assert tipped_over > SEEDS / 5


def a_leak_that_cannot():
    for seed in range(SEEDS // 10 + 1):  # these stay under pressure, and take far longer
        node = Node(seed)
        kinds = [(daemonset, {}), (pod, {"elsewhere": True})]
        if 4 / node.speed < HOUR:  # it is asked for every five seconds, from the soft threshold on
            kinds.append((pod, {"budget": True}))
        make, more = node.rng.choice(kinds)
        if "budget" in more:
            node.end = min(node.end, node.start + node.to_hard + 600)
        else:
            node.end += DAY
        node.add_leak(make, node.rng.uniform(93, 101) - node.used, **more)
        result = node.play()
        assert not result["evicted"], describe(seed, node, result)
        assert "budget" in more or result["verdicts"][-1]["cause"].startswith("leaker"), \
            describe(seed, node, result)


def tests():
    return [("random nodes lose a leaker's pods and no other, and stay above 5% free",
             a_leak_that_can_be_evicted),
            ("random nodes whose leaker cannot be evicted lose no pod", a_leak_that_cannot)]
