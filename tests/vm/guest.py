"""The system that `./dev vm-test systemd` boots, as its administrator and its users see it."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.events import Client, Event, select
from support.process import Argument, Process, Start, as_user, ready
from support.workspace import ROOT

SERVICE, SOCKET = "lateattachd.service", "lateattachd.socket"
SOCKET_PATH = Path("/run/lateattach/io.lateattach")
RULES = Path("/etc/lateattach/rules.d")
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
LATEATTACH = Cli(Path("/usr/bin/lateattach"))
ALICE = 1000
ALICE_LOGGED_IN = [
    *("setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--init-groups"),
    *("env", "HOME=/home/alice", f"XDG_RUNTIME_DIR=/run/user/{ALICE}"),
]
# In a home, which the unit must not hide from the daemon.
WAITER = Path("/home/alice/waiter")
PLUGIN = "libz.so.1"


def is_guest() -> bool:
    return b"--unit=command.service" in Path("/proc/1/cmdline").read_bytes()


def run(*command: Argument) -> str:
    return subprocess.check_output([str(word) for word in command], text=True).strip()


def systemctl(*words: Argument) -> str:
    return run("systemctl", *words)


def show(unit: str, name: str) -> str:
    return systemctl("show", "--value", f"--property={name}", unit)


@contextmanager
def drop_in(*settings: str) -> Iterator[None]:
    """Runs the service with those settings added."""

    def apply() -> None:
        systemctl("daemon-reload")
        systemctl("restart", SERVICE)

    directory = Path(f"/run/systemd/system/{SERVICE}.d")
    directory.mkdir()
    (directory / "test.conf").write_text("\n".join(["[Service]", *settings]))
    try:
        apply()
        yield
    finally:
        shutil.rmtree(directory)
        systemctl("reset-failed", SERVICE)  # Or so many restarts could pass its limit.
        apply()


def journal(*matches: str) -> list[dict[str, Any]]:
    run("journalctl", "--sync")
    return [json.loads(line) for line in run("journalctl", "-o", "json", *matches).splitlines()]


def install() -> None:
    (deb,) = ROOT.glob("build/packages/*.deb")
    run("dpkg", "--install", deb)


def start_waiter(start: Start, user: int | None, *prefix: Argument) -> Process:
    return ready(start(*prefix, *as_user(user), WAITER))


def start_cat(start: Start, user: int, program: Path = Path("/usr/bin/cat")) -> Process:
    """Unlike the tests' own programs, it does not opt in to being traced."""
    target = start(*as_user(user), program)
    assert target.ask("hello") == "hello"
    return target


def see_a_load(start: Start, cli: Cli, target: Process, *words: str) -> list[Event]:
    """Runs a streaming command on a waiter. It must report a library that comes meanwhile."""
    client = Client(start(*cli.command(*words, target.pid, "--json")))
    client.until("replay_end")
    assert select(client.events, "library_load", path=str(WAITER), replayed=True)
    assert target.ask(f"dlopen {PLUGIN}") == "ok"
    assert client.until("library_load", replayed=False)["path"].endswith(PLUGIN)
    client.process.popen.terminate()
    events = client.rest()
    assert target.ask("check") == "ok"
    return events


def tools_in(pid: int) -> list[str]:
    return [tool["name"] for tool in LATEATTACH.json("inspect", pid, "--only=tools")["tools"]]
