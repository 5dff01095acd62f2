"""Usage: check_layers.py [ROOT]

Holds the source to the table of folders in docs/architecture.md. A folder of user/ includes exactly
the folders that its row names, all from rows above it. No modules include each other in a circle,
the pure folders do no I/O, and no file name or tag exists twice.
"""
import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Iterator

TABLE = "docs/architecture.md"
PURE = {"growth", "policy"}
IMPURE = re.compile(
    r'#include [<"](base/log\w*|base/clock|fcntl|unistd|time|poll|pthread|sys/\w+)\.h'
    r'|\b(?:f?printf|f?puts|fopen|getenv|buffer_read_\w+)\(')
ROW = re.compile(r"^\| `(\w+)/` \|[^|]*\|([^|]*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'^#include "(.*)\.h"', re.MULTILINE)
TAG = re.compile(r"\b(?:struct|union|enum) (\w+) \{")

Sources = dict[Path, str]


def layer_faults(table: str, sources: Sources) -> Iterator[str]:
    rows = {folder: set(re.findall(r"\w+", uses)) for folder, uses in ROW.findall(table)}
    used: dict[str, set[str]] = defaultdict(set)
    for path, text in sources.items():
        folder = path.parent.name
        if path.parts[0] == "user" and folder not in rows:
            yield f"{path}: its folder has no row in {TABLE}"
        for name in INCLUDE.findall(text):
            other = Path(name).parent.name
            if ".." in name or (path.parts[0] == "user" and not other):
                yield f"{path}: includes {name}.h; write FOLDER/NAME.h"
            elif other in rows and other != folder:
                used[folder].add(other)
                if other not in rows.get(folder, ()):
                    yield f"{path}: includes {name}.h, but {folder}/ may not use {other}/"
        if folder in PURE and (found := IMPURE.search(text)):
            yield f"{path}: {folder}/ is pure, but has {found[0]}"
    earlier: set[str] = set()
    for folder, uses in rows.items():
        for other in sorted(uses - earlier):
            yield f"{TABLE}: {folder}/ uses {other}/, which is not a lower layer"
        for other in sorted(uses - used[folder]):
            yield f"{TABLE}: {folder}/ does not use {other}/"
        earlier.add(folder)


def circle_faults(sources: Sources) -> Iterator[str]:
    """A module is a source file with its header."""
    graph: dict[str, set[str]] = defaultdict(set)
    for path, text in sources.items():
        module = f"{path.parent.name}/{path.stem}"
        names = [name if "/" in name else f"{path.parent.name}/{name}"
                 for name in INCLUDE.findall(text)]
        graph[module] |= set(names) - {module}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "a circle of includes: " + " -> ".join(reversed(error.args[1]))


def name_faults(sources: Sources) -> Iterator[str]:
    places: dict[str, list[str]] = defaultdict(list)
    for path, text in sources.items():
        places[f"file name {path.name}"].append(str(path))
        for tag in TAG.findall(text):
            places[f"tag {tag}"].append(str(path))
    for name, paths in places.items():
        if len(paths) > 1:
            yield f"the {name} exists twice: {', '.join(paths)}"


def main(root: Path) -> int:
    sources = {path.relative_to(root): path.read_text(encoding="utf-8")
               for top in ("bpf", "include", "user")
               for path in sorted((root / top).rglob("*.[ch]"))}
    table = (root / TABLE).read_text(encoding="utf-8")
    faults = [*layer_faults(table, sources), *circle_faults(sources), *name_faults(sources)]
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else ".")))
