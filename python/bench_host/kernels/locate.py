"""Tells the plugin how to load this Python into a worker. It is a script, for any Python 3.

usage: locate.py PROCESS KERNELS SOCKET

It answers with a line for each of: what is wrong, if anything; the interpreter; its shared
library; the libraries that a process like PROCESS has to start with; and a checksum of the modules
that the file KERNELS imports from its own folder.
"""

import contextlib
import modulefinder
import os
import re
import sys
import sysconfig
import zlib


def shared_library() -> str:
    """Conda's interpreter is linked statically, and its configuration omits the library."""
    name = "libpython{}.so".format(sysconfig.get_config_var("LDVERSION"))
    folders = [os.path.join(sys.base_prefix, "lib"), sysconfig.get_config_var("LIBDIR") or "/"]
    paths = [os.path.join(folder, name + end) for folder in folders for end in (".1.0", "")]
    return next(filter(os.path.exists, paths), "")


def symbol_versions(path: str) -> "set[bytes]":
    with open(path, "rb") as library:
        return set(re.findall(rb"\0((?:GLIBCXX|CXXABI|OPENSSL)_[\d.]+)(?=\0)", library.read()))


def newer_libraries(process: str) -> "list[str]":
    """A process holds one library of a name. Conda's packages need its own, if that is newer."""
    with open("/proc/" + process + "/maps", errors="replace") as maps:
        loaded = set(
            re.findall(r"(/.*/(libstdc\+\+\.so\.6|libcrypto\.so\.3)[.\d]*)\n", maps.read())
        )
    pairs = [(os.path.join(sys.base_prefix, "lib", name), path) for path, name in sorted(loaded)]
    return [
        own
        for own, path in pairs
        if os.path.exists(own)
        and not os.path.samefile(own, path)
        and symbol_versions(own) > symbol_versions(path)
    ]


def imports_checksum(file: str) -> str:
    finder = modulefinder.ModuleFinder([os.path.dirname(file)])
    with contextlib.suppress(Exception):  # Running the file will report what is wrong with it.
        finder.run_script(file)
    checksum = 0
    for name, module in sorted(finder.modules.items()):
        path = vars(module)["__file__"]
        if path and name != "__main__":
            with open(path, "rb") as source:
                checksum = zlib.crc32(source.read(), checksum)
    return format(checksum, "08x") if checksum else ""


def main() -> None:
    version = sysconfig.get_python_version()
    library = shared_library()
    preload = newer_libraries(sys.argv[1])
    fault = ""
    if tuple(map(int, version.split("."))) < (3, 10):
        fault = "is Python " + version + ", and kernels need 3.10 or later"
    elif not library:
        fault = (
            "has no shared libpython, through which kernels run inside the host. On Debian or "
            "Ubuntu, install libpython" + version + "; with pyenv, build with --enable-shared"
        )
    elif any(re.search("[ :]", path) for path in preload):
        fault = "needs its own " + preload[0] + ", but LD_PRELOAD takes no space or colon in a path"
    lines = [fault, sys.executable, library, ":".join(preload), imports_checksum(sys.argv[2])]
    os.write(int(sys.argv[3]), os.fsencode("\n".join(lines) + "\n"))


if __name__ == "__main__":
    main()
