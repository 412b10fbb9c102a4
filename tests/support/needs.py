"""Skipping a test, with the reason, on a machine that lacks what it needs."""

import os
import shutil
import subprocess

import pytest

from support.process import Argument

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def require(program: str) -> str:
    """Returns its path."""
    return shutil.which(program, path=PATH) or pytest.skip(f"{program} is not installed")


def require_success(what: str, *command: Argument) -> None:
    if subprocess.run([str(word) for word in command], capture_output=True).returncode:
        pytest.skip(f"needs {what}")


def require_two_cpus() -> list[int]:
    """Returns all that we may use, in order."""
    cpus = sorted(os.sched_getaffinity(0))
    return cpus if len(cpus) >= 2 else pytest.skip("needs two CPUs")


def is_pinned() -> bool:
    """Whether we are kept from some of the machine's CPUs, and so all that we start is too."""
    return len(os.sched_getaffinity(0)) != os.cpu_count()
