"""Cgroups of a test's own."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from support.process import Process, wait_until

# What a hierarchy's line in /proc/mounts has after its place.
VERSION_2, FREEZER, SYSTEMD = r"cgroup2 ", r"cgroup \S*freezer", r"cgroup \S*name=systemd"


class Freezer(NamedTuple):
    hierarchy: str
    control: str
    freeze: str
    thaw: str
    report: str
    sign: str  # In the report, once all is frozen.


FREEZERS = {
    "version 2": Freezer(VERSION_2, "cgroup.freeze", "1", "0", "cgroup.events", "frozen 1"),
    "version 1": Freezer(FREEZER, "freezer.state", "FROZEN", "THAWED", "freezer.state", "FROZEN"),
}


def mount_point(hierarchy: str) -> str:
    mounted = re.search(rf"^\S+ (\S+) {hierarchy}", Path("/proc/mounts").read_text(), re.M)
    return mounted[1] if mounted else pytest.skip("no such cgroups are mounted here")


def new_cgroup(
    stack: ExitStack, hierarchy: str = VERSION_2, prefix: str = "lateattach-test-", suffix: str = ""
) -> Path:
    """It is removed with the stack, and must be empty by then."""
    if not os.access(top := mount_point(hierarchy), os.W_OK):
        pytest.skip("needs the right to make a cgroup")
    group = Path(tempfile.mkdtemp(suffix, prefix, top))
    stack.callback(group.rmdir)
    return group


@contextmanager
def frozen(target: Process, freezer: Freezer, prefix: str = "lateattach-test-") -> Iterator[Path]:
    """In a new cgroup, with which the target ends."""
    with ExitStack() as stack:
        group = new_cgroup(stack, freezer.hierarchy, prefix)
        stack.callback(target.close)
        stack.callback((group / freezer.control).write_text, freezer.thaw)
        (group / "cgroup.procs").write_text(str(target.pid))
        (group / freezer.control).write_text(freezer.freeze)
        wait_until(lambda: freezer.sign in (group / freezer.report).read_text(), "it is frozen")
        yield group
