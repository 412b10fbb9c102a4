"""Proof that a process was left alone, or was left as it had been."""

import hashlib
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from support.process import Process, wait_until
from support.procfs import (
    Mapping,
    descriptors,
    mappings,
    read_memory,
    state,
    thread_status,
    tids_of,
    turns,
)


def pages(found: list[Mapping]) -> set[tuple[int, str]]:
    """The rights of each page of a file. Changing them and back may leave a mapping split."""
    files = [mapping for mapping in found if mapping.path.startswith("/")]
    return {(page, m.rights) for m in files for page in range(m.start, m.end, 4096)}


class Footprint:
    """A process's threads, descriptors, code and import slots, as they were before we came."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.files = [m for m in mappings(pid) if m.path.startswith("/") and "r" in m.rights]
        self.descriptors = descriptors(pid)
        self.threads = tids_of(pid)
        self.digests = self.read_only_digests()

    def read_only_digests(self) -> dict[Mapping, bytes]:
        return {
            mapping: hashlib.sha1(read_memory(self.pid, mapping)).digest()
            for mapping in self.files
            if "w" not in mapping.rights
        }

    def pointers_to_agent(self) -> int:
        """In the program's own data, where its lazy import slots are."""
        code = [m for m in mappings(self.pid) if "lateattach-agent" in m.path and "x" in m.rights]
        exe = os.readlink(f"/proc/{self.pid}/exe")
        return sum(
            part.start <= word < part.end
            for mapping in self.files
            if mapping.path == exe and "x" not in mapping.rights
            for (word,) in struct.iter_unpack("Q", read_memory(self.pid, mapping))
            for part in code
        )

    def has_same_threads(self) -> bool:
        return tids_of(self.pid) == self.threads

    def await_same_threads(self) -> None:
        wait_until(self.has_same_threads, "our thread has left")

    def assert_restored(self) -> None:
        now = mappings(self.pid)
        assert self.has_same_threads()
        assert descriptors(self.pid) == self.descriptors
        assert pages(self.files) <= pages(now)
        assert not [mapping for mapping in now if "lateattach-channel" in mapping.path]
        assert self.read_only_digests() == self.digests
        assert self.pointers_to_agent() == 0


@contextmanager
def untouched(target: Process) -> Iterator[None]:
    """An idle target's main thread does not even wake, and its mappings stay as they are."""

    def fingerprint() -> object:
        switches = thread_status(target.pid, target.pid)["voluntary_ctxt_switches"]
        return switches, Path(f"/proc/{target.pid}/maps").read_text(), descriptors(target.pid)

    # Reading this file waits until the thread is off its CPU, and so has been counted.
    wait_until(lambda: state(target.pid) != "R", "the target is idle")
    with suppress(PermissionError):
        Path(f"/proc/{target.pid}/syscall").read_text()
    before = fingerprint()
    yield
    assert fingerprint() == before


def expect_untraced(pid: int) -> None:
    for tid in turns(pid):
        status = thread_status(pid, tid)
        assert status["State"][0] in "RSD" and status["TracerPid"] == "0"
        assert int(status["SigPnd"], 16) == 0
