"""Seccomp filters that a waiter puts on itself."""

import os

import pytest

from support.process import Process
from support.procfs import thread_status

SYSTEM_CALLS = {
    **{"mmap": 9, "mprotect": 10, "clone": 56, "ptrace": 101, "reboot": 169, "openat": 257},
    **{"perf_event_open": 298, "bpf": 321, "clone3": 435},
}
KILL_PROCESS = 0x80000000


def require_readable_filters() -> None:
    if os.geteuid() != 0 or thread_status(os.getpid(), os.getpid())["Seccomp"] != "0":
        pytest.skip("reading a filter needs root, with no filter of its own")


def add_filter(target: Process, call: str, action: int = KILL_PROCESS, bits: int = 0) -> None:
    """The action applies when the call's third argument has all those bits."""
    assert target.ask(f"filter {SYSTEM_CALLS[call]} {bits} {action}") == "ok"
