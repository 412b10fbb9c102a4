"""Rules that choose only programs in a directory of the test's own."""

import os
import re
import shutil
import signal
from pathlib import Path
from typing import Any

from support.daemon import Daemon
from support.glibc import Glibc
from support.process import Argument, Process, Start, ready, wait_until
from support.puppet import puppet_program

RELOADED = re.compile(r"read \d+ rules? from|the old rules stay")


def rule_text(*match: str, tools: tuple[Argument, ...] = ("events",)) -> str:
    lines = ["[Rule]", "Version=1", "[Match]", *match, "[Attach]"]
    return "\n".join([*lines, *(f"Tool={tool}" for tool in tools), ""])


def write_file(path: Path, text: str | bytes) -> Path:
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    path.chmod(0o644)
    return path


class Ruled:
    """A daemon that has not started yet, and copies of the puppet for its rules to choose from."""

    def __init__(self, daemon: Daemon, start: Start, glibc: Glibc) -> None:
        self.daemon = daemon
        self.start = start
        self._puppet = puppet_program(glibc)
        self.programs = daemon.directory / "programs"
        self.programs.mkdir(mode=0o755)

    def program(self, name: str) -> Path:
        if not (self.programs / name).exists():
            shutil.copy(self._puppet, self.programs / name)
            (self.programs / name).chmod(0o755)
        return self.programs / name

    def run(self, name: str, *launcher: Argument) -> Process:
        return ready(self.start(*launcher, self.program(name)))

    def write(self, name: str, *match: str, tools: tuple[Argument, ...] = ("events",)) -> Path:
        """Whatever else it says, the rule is for our programs alone."""
        if not any(line.startswith("Executable=") for line in match):
            match = (*match, f"Executable={self.programs}/*")
        return write_file(self.daemon.rules / f"{name}.conf", rule_text(*match, tools=tools))

    def reload(self) -> None:
        before = len(RELOADED.findall(self.daemon.journal()))
        os.kill(self.daemon.pid, signal.SIGHUP)
        wait_until(lambda: len(RELOADED.findall(self.daemon.journal())) > before, "it reloads")

    def streams(self) -> dict[int, Any]:
        streams = self.daemon.call("List")["streams"]
        by_pid = {stream["pid"]: stream for stream in streams}
        assert len(by_pid) == len(streams)
        return by_pid

    def attached(self, pid: int, unlike: Any = None) -> Any:
        """Waits for the process's stream, and one that is not `unlike`."""

        def open_stream() -> Any:
            stream = self.streams().get(pid)
            is_old = stream and unlike and stream["id"] == unlike["id"]
            return stream if stream and stream["state"] == "open" and not is_old else None

        return wait_until(open_stream, f"a rule has attached to {pid}")

    def logged(self, text: str) -> None:
        wait_until(lambda: text in self.daemon.journal(), f"the journal says {text}")

    def loads(self, pid: int) -> int:
        return self.daemon.journal().count(f" into process {pid} for rule ")

    def catch_up(self) -> None:
        """Returns once all that started before now has been looked at. It needs a rule that
        chooses a program called `last`."""
        with self.run("last") as last:
            self.attached(last.pid)
        wait_until(lambda: last.pid not in self.streams(), "its stream has gone")
