"""A target that does as it is told, and what it takes to see that we have left it."""

import hashlib
import os
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.cli import Cli
from support.events import Attach, kinds, living
from support.glibc import Glibc
from support.loading import descriptors, ready
from support.process import Argument, Process, Start, wait_until
from support.workspace import Workspace

SOAK = os.environ.get("LATEATTACH_SOAK") == "1"


class Library(NamedTuple):
    handle: str
    bias: str
    namespace: int
    module: int


class Thread(NamedTuple):
    handle: str
    tid: int
    pthread: str
    start_routine: str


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


def pages(found: list[Mapping]) -> set[tuple[int, str]]:
    """The rights of each page of a file. Changing them and back may leave a mapping split."""
    files = [mapping for mapping in found if mapping.path.startswith("/")]
    return {(page, m.rights) for m in files for page in range(m.start, m.end, 4096)}


def read_memory(pid: int, mapping: Mapping) -> bytes:
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), mapping.end - mapping.start, mapping.start)


class Footprint:
    """A process's threads, descriptors, code and import slots, as they were before we came."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.files = [m for m in mappings(pid) if m.path.startswith("/") and "r" in m.rights]
        self.descriptors = descriptors(pid)
        self.threads = set(os.listdir(f"/proc/{pid}/task"))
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
        return set(os.listdir(f"/proc/{self.pid}/task")) == self.threads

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


class Puppet:
    def __init__(self, start: Start, glibc: Glibc, *launcher: Argument) -> None:
        self.program = puppet_program(glibc)
        self.plugin, self.other_plugin = plugin(glibc), plugin(glibc, "other.so")
        self.process: Process = ready(start(*launcher, self.program, stderr=subprocess.PIPE))
        self.pid = self.process.pid
        self.ask = self.process.ask

    def do(self, command: str) -> None:
        assert self.ask(command) == "ok"

    def load(self, path: Path | None = None, apart: bool = False) -> Library:
        command = "load_apart" if apart else "load"
        handle, bias, namespace, module = self.ask(f"{command} {path or self.plugin}").split()
        return Library(handle, bias, int(namespace), int(module))

    def start(self, by: Library | None = None) -> Thread:
        handle, tid, pthread, routine = self.ask(f"start {by.handle}" if by else "start").split()
        return Thread(handle, int(tid), pthread, routine)

    def key(self) -> int:
        return int(self.ask("key"))

    def exercise(self, path: Path | None = None) -> None:
        """Passes through every hook, and leaves nothing behind."""
        self.do(f"unload {self.load(path).handle}")
        self.do(f"delete {self.key()}")
        thread = self.start()
        self.do(f"join {thread.handle}")
        # A join returns a moment before the kernel has finished with the thread.
        wait_until(lambda: thread.tid not in self.process.tids(), "the thread has gone")

    def expect_attachable(self, attach: Attach) -> None:
        client = attach(self.pid, "events")
        self.exercise()
        living(client.detach())
        assert kinds(client.live()) == EXERCISE


# What a tool sees of Puppet.exercise().
EXERCISE = [
    *("library_load", "tls_module", "library_init_begin", "library_init_end", "library_unload"),
    *("key_create", "key_delete", "thread_create", "thread_start", "thread_exit"),
]


def puppet_program(glibc: Glibc) -> Path:
    flags = "-pthread", "-ldl", "-Wl,--no-as-needed", unwinder(glibc)
    return glibc.program("attach/puppet", *flags)


def plugin(glibc: Glibc, name: str = "plugin.so", *flags: str) -> Path:
    return glibc.library("attach/plugin", "-nostdlib", f"-Wl,-soname,{name}", *flags, name=name)


def unwinder(glibc: Glibc) -> str:
    """What to link, so that a thread's exit loads nothing."""
    if not glibc.is_before("2.36"):
        return "-lgcc_s"
    name = "libgcc_s.so.1"
    library = glibc.library("attach/unwinder", f"-Wl,-soname,{name}", name=name)
    return f"-Wl,{library},-rpath,{library.parent}"


def tool(workspace: Workspace, name: str, *flags: str) -> Path:
    return workspace.library(f"tools/{name}", *flags)


def running_tools(cli: Cli, pid: int) -> list[str]:
    return sorted(each["name"] for each in cli.json("inspect", pid, "--only", "tools")["tools"])
