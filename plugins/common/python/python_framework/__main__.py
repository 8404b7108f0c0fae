"""Passes a plugin's requests on to its framework's Server. python.hpp has their form.

The arguments are the file that has that class, the modules that it needs, and a socket's number.
"""

from __future__ import annotations

import importlib.util
import json
import mmap
import socket
import sys
import traceback
from pathlib import Path
from typing import Any

FAILED, UNSUPPORTED, OUT_OF_MEMORY = 1, 2, 3


def describe(error: Exception) -> dict[str, Any]:
    text = " ".join(str(error).split())
    if isinstance(error, NotImplementedError):
        return {"error": text, "status": UNSUPPORTED}
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return {"error": text or "out of host memory", "status": OUT_OF_MEMORY}
    traceback.print_exc()
    return {"error": f"{type(error).__name__}: {text}", "status": FAILED}


def mapped(path: str) -> memoryview:
    with open(path, "rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def main() -> None:
    sys.dont_write_bytecode = True
    source, needed = Path(sys.argv[1]), sys.argv[2].split()
    sys.path.insert(0, str(source.parent))
    channel = socket.socket(fileno=int(sys.argv[3]))
    channel.set_inheritable(False)
    missing = [name for name in needed if importlib.util.find_spec(name) is None]
    if missing:
        channel.sendall(f"has no {missing[0]}\n".encode())
        return
    channel.sendall(b"ready\n")

    requests = channel.makefile("rb")
    server: Any = None
    for line in requests:
        request = json.loads(line)
        arrays: list[Any] = [bytearray(requests.read(size)) for size in request.pop("arrays")]
        action = request.pop("do")
        if action == "quit":
            return
        try:
            for place, file, offset, size in request.pop("mapped", []):
                arrays[place] = mapped(file)[offset : offset + size]
            if action == "open":
                # Only now, since a framework takes seconds to import, and a probe needs none of it.
                server = importlib.import_module(source.stem).Server(**request)
                answer = server.describe()
            else:
                answer = getattr(server, action)(*arrays, **request) or {}
        except Exception as error:
            answer = describe(error)
        channel.sendall(json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    main()
