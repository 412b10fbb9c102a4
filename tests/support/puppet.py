"""A target that does as it is told."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from support.cli import Cli
from support.events import Attach, kinds, living
from support.glibc import Glibc
from support.process import Argument, Process, Start, ready, wait_until
from support.workspace import Workspace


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
