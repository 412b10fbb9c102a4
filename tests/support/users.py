"""Two users who have no account, and connections to a daemon that are theirs."""

import os
import shutil
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.daemon import Daemon
from support.process import Argument, Start, ready
from support.procfs import children, thread_status
from support.varlink import Connection, Refusal
from support.workspace import Workspace

ALICE, BOB = 61001, 61002


class Caller(Connection):
    """Its peer is a process that was started through `launcher`."""

    def __init__(
        self, workspace: Workspace, start: Start, daemon: Daemon, *launcher: Argument
    ) -> None:
        own = socket.socket(socket.AF_UNIX)
        command = *launcher, workspace.program("trust/caller"), own.fileno(), daemon.socket
        self.peer = ready(start(*command, pass_fds=[own.fileno()]))
        super().__init__(own)

    def __enter__(self) -> "Caller":
        return self

    def refusal(self, method: str, **parameters: Any) -> Refusal:
        with pytest.raises(Refusal) as caught:
            self.call(method, more=True, **parameters)
        return caught.value

    def stream_ids(self) -> list[int]:
        return [stream["id"] for stream in self.call("List")["streams"]]


Connect = Callable[..., Caller]


def setuid_copy(workspace: Workspace, program: Path, owner: int) -> Path:
    if os.statvfs(workspace.directory).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary directory that allows setuid programs")
    if thread_status(os.getpid(), os.getpid())["NoNewPrivs"] == "1":
        pytest.skip("needs to be able to run setuid programs")
    copy = Path(shutil.copy(program, workspace.scratch()))
    os.chown(copy, owner, owner)
    copy.chmod(0o4755)
    return copy


def only_broker(daemon: Daemon) -> int:
    (broker,) = (pid for worker in daemon.workers() for pid in children(worker))
    return broker
