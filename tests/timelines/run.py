"""Runs the timeline tests whose names hold the argument, or all, and prints TAP."""
import sys

import containing
import disks
import named
import observing
import seeded
import tool
import volumes

chosen = [(name, test) for module in (tool, named, disks, volumes, seeded, observing, containing)
          for name, test in module.tests() if "".join(sys.argv[1:]) in name]
failed = not chosen
print(f"1..{len(chosen)}")
for number, (name, test) in enumerate(chosen, 1):
    try:
        test()
        print(f"ok {number} {name}", flush=True)
    except AssertionError as error:
        failed = True
        print(f"not ok {number} {name}", *str(error).splitlines(), sep="\n# ", flush=True)
sys.exit(failed)
