"""What /proc says of a process."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


def thread_status(pid: int, tid: int) -> dict[str, str]:
    text = Path(f"/proc/{pid}/task/{tid}/status").read_text(errors="backslashreplace")
    return dict(re.findall(r"^(\w+):\s*(.*)$", text, re.MULTILINE))


def state(pid: int) -> str:
    """The main thread's, as a letter."""
    return thread_status(pid, pid)["State"][0]


def descriptors(pid: int) -> dict[str, str]:
    found = {}
    for entry in os.scandir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):  # It has been closed since.
            found[entry.name] = os.readlink(entry)
    return found


def tids_of(pid: int) -> set[int]:
    return {int(name) for name in os.listdir(f"/proc/{pid}/task")}


def children(pid: int) -> list[int]:
    """Those of its main thread."""
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def first_child(pid: int) -> int:
    """Such as the program that `unshare --fork` has started."""
    return children(pid)[0]


def command_line(pid: int) -> bytes:
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def turns(pid: int) -> dict[int, tuple[str, ...]]:
    """Each thread's state, and how often it has left a CPU."""
    keys = "State", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"
    statuses = {tid: thread_status(pid, tid) for tid in tids_of(pid)}
    return {tid: tuple(status[key] for key in keys) for tid, status in statuses.items()}


class Mapping(NamedTuple):
    start: int
    end: int
    rights: str
    path: str


def mappings(pid: int) -> list[Mapping]:
    found = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, rights, _, _, _, *path = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        found.append(Mapping(start, end, rights, "".join(path)))
    return found


def read_memory(pid: int, mapping: Mapping) -> bytes:
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), mapping.end - mapping.start, mapping.start)
