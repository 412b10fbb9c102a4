"""Running `watch`, and knowing without its help which routes this machine has."""

import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Client, Event, assert_same_as_inspect, select
from support.needs import require_success
from support.process import DEADLINE_S, Argument, Start
from support.procfs import thread_status
from support.workspace import Workspace

KERNEL_ROUTES = ("uprobe_multi", "uprobe", "breakpoint")
CAP_SYS_ADMIN = 21
# What a watch sees of Puppet.exercise().
EXERCISE = ["library_load", "tls_module", "library_unload", "thread_start", "thread_exit"]


def has_multi() -> bool:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 10)


def require_breakpoints(workspace: Workspace) -> None:
    require_success("perf's hardware breakpoints", workspace.program("load/has_breakpoints"))


def require_route(workspace: Workspace, route: str) -> None:
    capable = int(thread_status(os.getpid(), os.getpid())["CapEff"], 16) >> CAP_SYS_ADMIN & 1
    if not capable or Path("/proc/self/uid_map").read_text().split() != ["0", "0", "4294967295"]:
        pytest.skip("needs the right to use BPF")
    if not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("needs a kernel with BTF")
    if route == "uprobe_multi" and not has_multi():
        pytest.skip("needs Linux 6.10")
    if route.startswith("uprobe") and not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("needs a kernel with uprobes")
    if route == "breakpoint":
        require_breakpoints(workspace)


def best_route(workspace: Workspace) -> str:
    require_route(workspace, "uprobe")
    return "uprobe_multi" if has_multi() else "uprobe"


def assert_true_of(births: list[Event], cli: Cli, pid: int) -> None:
    assert_same_as_inspect(births, cli.json("inspect", pid), with_keys=False)


def programs_of(events: list[Event], pid: int) -> list[list[Event]]:
    """A process's events, split where it ran another program."""
    programs: list[list[Event]] = [[]]
    for event in events:
        if event["pid"] == pid:
            programs[-1].append(event)
            programs += [[]] if event["event"] == "process_exec" else []
    return programs


def paths(events: list[Event], **fields: object) -> list[str]:
    return [event["path"] for event in select(events, "library_load", **fields)]


class Watcher:
    def __init__(self, cli: Cli, start: Start) -> None:
        self.cli = cli
        self.start = start

    def __call__(self, pid: int, *options: Argument, cli: Cli | None = None) -> Client:
        """Starts a client, and reads its replay."""
        command = (cli or self.cli).command("watch", pid, *options, "--json")
        client = Client(self.start(*command))
        client.until("replay_end")
        return client


class Recording:
    """A client that writes to a file, so that no reader holds it up."""

    def __init__(self, cli: Cli, start: Start, pid: int, *options: Argument) -> None:
        self.file = tempfile.TemporaryFile()
        command = cli.command("watch", pid, *options, "--json")
        self.process = start(*command, stdout=self.file, stderr=subprocess.PIPE)
        self.process.popen.stdout, self.process.popen.stderr = self.process.popen.stderr, None
        self.announcement = self.process.read_line()
        assert "watching process" in self.announcement, self.announcement

    def finish(self) -> list[Event]:
        self.process.popen.send_signal(signal.SIGINT)
        assert self.process.wait(3 * DEADLINE_S) == 0
        with self.file:
            self.file.seek(0)
            return [json.loads(line) for line in self.file]
