#!/usr/bin/env python3
"""Prints each library that a process has loaded or goes on to load, by asking lateattachd.

Usage: follow.py SOCKET PID
"""

import json
import socket
import sys
from collections.abc import Iterator
from typing import Any


def call(path: str, method: str, **parameters: object) -> Iterator[Any]:
    """Yields each reply. Hanging up ends the stream."""
    request = {"method": f"io.lateattach.{method}", "parameters": parameters, "more": True}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(json.dumps(request).encode() + b"\0")
        unread = b""
        while data := connection.recv(65536):
            *messages, unread = (unread + data).split(b"\0")
            for reply in map(json.loads, messages):
                if "error" in reply:
                    sys.exit(f"{reply['error']}: {reply['parameters'].get('message')}")
                yield reply["parameters"]
                if not reply.get("continues"):
                    return
    sys.exit("the daemon hung up")


def main(path: str, pid: str) -> None:
    for reply in call(path, "Watch", pid=int(pid), events=["library"]):
        match reply.get("event"):
            case {"event": "library_load", "path": library, "replayed": replayed}:
                print("had" if replayed else "loaded", library, flush=True)
            case {"event": "lost", "count": count}:
                print("missed", count, "events", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
