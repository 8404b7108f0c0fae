"""Runs `bench-host check PLUGIN`, and tells a plugin that cannot run here from one that fails.

usage: check_test.py PROGRAM PLUGIN

The command exits with 1 in both cases. A name can stand for several plugins, one for each device,
and the output has a section for each.
"""

import re
import subprocess
import sys

from program import PROGRAM, SKIPPED


def check(plugin: str) -> int:
    done = subprocess.run([PROGRAM, "check", plugin], stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
    sections = re.split(rf"^{plugin}\s+\(", done.stdout, flags=re.MULTILINE)[1:]
    unwrapped = [" ".join(section.split()) for section in sections]
    # A plugin that crashes or hangs as it is loaded is "Not checked" too.
    if not sections or any("while loading" in text for text in unwrapped):
        return 1
    if done.returncode == 1 and all("Not checked, since" in text for text in unwrapped):
        return SKIPPED
    return 0 if done.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(check(sys.argv[1]))
