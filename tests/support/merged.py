"""What the tests and the benchmarks of merged views share: jobs, and sets of ranks."""

import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from support.cli import TIMEOUT_S, Cli
from support.process import OFFLINE, Argument, Process, wait_until
from support.workspace import Workspace, line_of

MPIRUN = {
    "openmpi": [
        *("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
        *("--mca", "btl", "self,vader", "--mca", "pml", "ob1", "--mca", "osc", "^ucx"),
        *("--mca", "mpi_yield_when_idle", "1"),
        *("--mca", "odls_base_sigkill_timeout", "0", "--quiet"),
    ],
    "mpich": [
        *("mpirun.mpich", "-hosts", "127.0.0.1", "-launcher", "fork"),
        *("-genv", "UCX_TLS", "self,posix"),
    ],
}


def members(text: str) -> set[int]:
    bounds = [list(map(int, part.split("-"))) for part in text.split(",") if part]
    return {number for pair in bounds for number in range(pair[0], pair[-1] + 1)}


def ranges(numbers: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    lists = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in lists)


def as_lsf_rank(job: str, rank: int, size: int) -> list[str]:
    """A command prefix. The job's id is made unique to this run of the tests."""
    return ["env", f"LSB_JOBID={job_id(job)}", f"PMI_RANK={rank}", f"PMI_SIZE={size}"]


def job_id(job: str) -> str:
    return f"{job}-{os.getpid()}"


def worker(workspace: Workspace, *flags: str) -> Path:
    return workspace.program("merged/worker", "-pthread", "-ldl", "-fno-ipa-icf", *flags)


def ring_line(comment: str) -> int:
    return line_of("merged/ring.c", f"// {comment} here.")


@contextmanager
def hung_ring(workspace: Workspace, mpi: str, size: int, *words: Argument) -> Iterator[list[int]]:
    """Real mpirun, in a network of its own. Gives the process id of each rank."""
    program = workspace.program("merged/ring", cc=f"mpicc.{mpi}")
    pids: dict[int, int] = {}
    launcher = *OFFLINE, "env", f"TMPDIR={workspace.scratch()}", *MPIRUN[mpi]
    with Process([*launcher, "-n", size, program, *words]) as mpirun:
        try:
            for _ in range(size):
                _, rank, pid = mpirun.read_line(TIMEOUT_S).split()
                pids[int(rank)] = int(pid)
            yield [pids[rank] for rank in range(size)]
        finally:
            with suppress(ProcessLookupError):
                os.kill(pids[0] if 0 in pids else mpirun.pid, signal.SIGTERM)
            mpirun.wait()


def once_hung(cli: Cli, pids: list[int]) -> Any:
    """The merged stacks of a ring, once all but two of its ranks have come to the barrier."""

    def look() -> Any:
        reply = cli.json("stacks", *pids, "--timeout=30")
        places = reply["groups"][0]["places"]
        lines = {place["frame"].get("line"): len(members(place["ranks"])) for place in places}
        is_hung = lines.get(ring_line("The others wait")) == len(pids) - 2
        return is_hung and ring_line("The neighbour waits") in lines and reply

    return wait_until(look, "the ring hangs", TIMEOUT_S)
