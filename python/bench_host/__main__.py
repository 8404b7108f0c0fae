"""The `bench-host` command of a pip installation."""

import os
import signal
import sys

from .program import environment, program


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execve(program(), ["bench-host", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
