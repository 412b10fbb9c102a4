"""Ranks of real mpiruns: who they are, and their calls beside a PMPI tool."""

import os
from collections import Counter
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, living, select
from support.merged import MPIRUN
from support.needs import require
from support.process import Argument, Process, Start
from support.workspace import TARGETS, Workspace

RANKS, ROUNDS = 2, 25
ROLES = {"main", "mpi"}  # Debian's MPICH also starts a GPU runtime.
# The ranks end with mpirun, which is the first process of their PID namespace.
ALONE = [
    *("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up; exec "$@"', "-"),
]


def command_of(workspace: Workspace, mpi: str, tool: str) -> list[Argument]:
    require(f"mpirun.{mpi}")
    cc = require(f"mpicc.{mpi}")
    if tool == "linked":
        return [workspace.program("runtimes/ranks", str(TARGETS / "runtimes/pmpi_tool.c"), cc=cc)]
    library = workspace.library("runtimes/pmpi_tool", cc=cc)
    if tool == "shared":
        return [workspace.program("runtimes/ranks", str(library), cc=cc)]
    return ["env", f"LD_PRELOAD={library}", workspace.program("runtimes/ranks", cc=cc)]


def descendants(pid: int) -> list[int]:
    lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    children = [int(child) for each in lists for child in each.split()]
    return children + [each for child in children for each in descendants(child)]


def pids_by_rank(mpirun: Process) -> list[int]:
    """As the ranks themselves tell."""
    told = sorted(tuple(map(int, mpirun.read_line().split()[1:])) for _ in range(RANKS))
    assert [each[:2] for each in told] == [(rank, RANKS) for rank in range(RANKS)]
    outer = {}
    for pid in descendants(mpirun.pid):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        outer[int(next(line for line in lines if line.startswith("NSpid")).split()[-1])] = pid
    return [outer[inner] for _, _, inner in told]


@pytest.mark.parametrize("tool", ["preloaded", "shared", "linked"])
@pytest.mark.parametrize("mpi", MPIRUN)
def test_counts_are_exact_for_us_and_for_a_pmpi_tool(
    namespaces: None,
    workspace: Workspace,
    cli: Cli,
    start: Start,
    attach: Attach,
    tmp_path: Path,
    mpi: str,
    tool: str,
) -> None:
    command = *command_of(workspace, mpi, tool), tmp_path / "go", ROUNDS
    launcher = *MPIRUN[mpi], "-n", RANKS
    mpirun = start(*ALONE, *launcher, *command, env=os.environ | {"TMPDIR": str(tmp_path)})
    pids = pids_by_rank(mpirun)
    for rank, pid in enumerate(pids):
        reply = cli.json("inspect", pid, "--only=runtimes,threads")
        [runtime] = [each for each in reply["runtimes"] if each["name"] == "mpi"]
        assert (runtime["implementation"], runtime["rank"], runtime["size"]) == (mpi, rank, RANKS)
        assert {thread["role"] for thread in reply["threads"]} - {"gpu"} == ROLES
    assert f"1 of {RANKS}" in cli.ok("inspect", pids[1], "--only=runtimes")

    tools = "events:only=namespace+library+thread+runtime+mpi", "calls:match=MPI_Wtick"
    clients = [attach(pid, *tools) for pid in pids]
    (tmp_path / "go").touch()
    for rank, client in enumerate(clients):
        events = client.rest()
        living(events)
        assert select(events, "runtime_init", name="mpi", rank=rank, size=RANKS, replayed=True)
        assert select(events, "runtime_fini", name="mpi")
        assert {event["role"] for event in select(events, "thread_start")} - {"gpu"} == ROLES
        assert Counter(e["function"] for e in select(events, "mpi_call", tid=pids[rank])) == {
            "MPI_Barrier": ROUNDS,
            "MPI_Allreduce": ROUNDS,
            "MPI_Type_size": ROUNDS,
            "MPI_Wtick": 2 * ROUNDS,
            "MPI_Finalize": 1,
        }
        assert len(select(events, "call")) == 2 * ROUNDS
        assert mpirun.read_line() == f"tool {ROUNDS} {ROUNDS} {ROUNDS} {4 * ROUNDS}"
    assert mpirun.wait() == 0
