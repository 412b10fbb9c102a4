"""Jobs that consist of nothing but their environment, and replies about many processes."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.process import Argument, Process, Start, ready

SOME_FAILED = 3


def unique() -> str:
    """A name or an id that nothing else on the machine has."""
    return "t" + uuid.uuid4().hex[:11]


def with_variables(**variables: Argument) -> list[str]:
    """A command prefix. It drops those of any real job that the tests run in."""
    theirs = "SLURM_", "FLUX_", "PBS_", "LSB_", "PMI", "OMPI_"
    dropped = [f"--unset={name}" for name in os.environ if name.startswith(theirs)]
    return ["env", *dropped, *(f"{name}={value}" for name, value in variables.items())]


def as_rank(job: str, rank: int, size: int = 3, step: int = 0) -> list[str]:
    return with_variables(
        SLURM_JOB_ID=job, SLURM_STEP_ID=step, SLURM_PROCID=rank, SLURM_STEP_NUM_TASKS=size
    )


class Job:
    def __init__(self, start: Start, program: Path, size: int = 3) -> None:
        self.id = unique()
        self.ranks: list[Process] = [
            ready(start(*as_rank(self.id, rank, size), program)) for rank in range(size)
        ]
        self.pids = [each.pid for each in self.ranks]


def pids_of(entries: list[Any]) -> list[int]:
    return [entry["pid"] for entry in entries]


def chosen(cli: Cli, *selection: Argument) -> list[int]:
    return pids_of(cli.json("ps", *selection)["targets"])


def partly(cli: Cli, *arguments: Argument) -> tuple[Any, str]:
    """The reply and the messages of a command that must fail on some targets only."""
    result = cli.run(*arguments, "--json")
    assert result.returncode == SOME_FAILED, result.stderr
    return json.loads(result.stdout), result.stderr
