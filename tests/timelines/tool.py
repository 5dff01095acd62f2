"""The tool's own input and output."""
import json
import os
import subprocess

LEAKER = {"name": "web-1", "kind": "pod", "workload": "web", "points": [[0, 0], [1000, 1000000]]}
NODE = {"total": 1000000, "seconds": 2000, "restarts": [500], "holders": [LEAKER]}


def run(text):
    return subprocess.run([os.environ["TIMELINE"]], input=text, text=True, capture_output=True)


def it_prints_the_victims_and_the_least_free():
    result = json.loads(run(json.dumps(NODE)).stdout)
    assert set(result) == {"evicted", "least_free"}, result
    assert result["evicted"] == ["web-1"] and 79000 < result["least_free"] < 80000, result


def bad_input_is_refused_with_its_cause():
    for change, words in [
        ({"total": 0}, "total is from 1"),
        ({"seconds": "long"}, "Expected real or integer"),
        ({"restarts": [-1]}, "restart 1 is not a time"),
        ({"asks": [0, "x"]}, "ask 2 is not a time"),
        ({"resource": "blocks"}, "one of inodes|bytes"),
        ({"flags": ["--evict-daemonset"]}, "did you mean --evict-daemonsets"),
        ({"holders": [LEAKER, LEAKER]}, "two holders are called web-1"),
        ({"holders": [{**LEAKER, "kind": "job"}]}, "kind of web-1"),
        ({"holders": [{**LEAKER, "volume": "data"}]}, "volume of web-1"),
        ({"holders": [{**LEAKER, "listed": True}]}, "for a host process"),
        ({"holders": [{**LEAKER, "points": []}]}, "web-1 has no points"),
        ({"holders": [{**LEAKER, "points": [[5, 0], [4, 1]]}]}, "point 2 of web-1"),
    ]:
        result = run(json.dumps({**NODE, **change}))
        assert result.returncode == 2 and words in result.stderr, (change, result)


def tests():
    return [(test.__name__.replace("_", " "), test) for test in
            (it_prints_the_victims_and_the_least_free, bad_input_is_refused_with_its_cause)]
