"""`stacks` of many processes: one tree, and who stands out in it."""

import json
import os
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.gpu import Rocm
from support.merged import (
    MPIRUN,
    as_lsf_rank,
    hung_ring,
    job_id,
    members,
    once_hung,
    ranges,
    ring_line,
    worker,
)
from support.needs import require
from support.process import Argument, Process, Start, at_rest, await_rest
from support.workspace import Workspace


def ranks(start: Start, job: str, size: int, *command: Argument) -> list[Process]:
    return [at_rest(start(*as_lsf_rank(job, rank, size), *command)) for rank in range(size)]


def move(process: Process, place: str) -> None:
    assert process.ask(place) == "ready"
    await_rest(process.pid)


def odd(reply: Any) -> list[tuple[str, str, str | None]]:
    [group] = reply["groups"]
    key = "ranks" if "ranks" in group else "pids"
    return [(e["kind"], e[key], e.get("frame", {}).get("function")) for e in group["odd"]]


def paths(group: Any, key: str = "ranks") -> dict[tuple[Any, ...], set[int]]:
    """Each whole stack in the tree, from the outermost frame, and whose it is."""
    found: dict[tuple[Any, ...], set[int]] = {}
    trail: list[tuple[Any, ...]] = []
    for branch, following in zip(group["tree"], [*group["tree"][1:], {"depth": 0}]):
        own = tuple((frame.get("function"), frame.get("line")) for frame in branch["frames"])
        trail[branch["depth"]:] = [own]
        if following["depth"] <= branch["depth"]:
            found[sum(trail, ())] = members(branch[key])
    return found


@pytest.mark.parametrize("mpi, manner", zip(MPIRUN, ["sleeps", "spins"]))
def test_the_odd_rank_of_a_real_job_is_first_with_its_line(
    cli: Cli, workspace: Workspace, namespaces: None, mpi: str, manner: str
) -> None:
    require(f"mpicc.{mpi}")
    with hung_ring(workspace, mpi, 6, 3, *["spin"][: manner == "spins"]) as pids:
        reply = once_hung(cli, pids)
        text = cli.ok("stacks", *pids, "--timeout=30")
    assert odd(reply) == [("place", "3", "prepare"), ("place", "4", "exchange")]
    line = ring_line(f"It {manner}")
    assert reply["groups"][0]["odd"][0]["frame"]["line"] == line
    first = text.splitlines()[3]
    assert first.startswith(f"  rank 3 (pid {pids[3]} on ") and f"ring.c:{line}" in first
    assert "4 ranks (0-2,5): in main at" in text and "MPI_Barrier" in text
    assert "progress" not in text.lower().split("other threads")[0]


def test_the_tree_holds_exactly_the_stacks_of_each(
    cli: Cli, start: Start, workspace: Workspace
) -> None:
    processes = [at_rest(start(worker(workspace))) for _ in range(4)]
    move(processes[2], "west")
    expected: dict[tuple[Any, ...], set[int]] = {}
    for process in processes:
        for thread in cli.json("stacks", process.pid)["threads"]:
            path = tuple((frame["function"], frame["line"]) for frame in thread["frames"][::-1])
            expected.setdefault(path, set()).add(process.pid)
    reply = cli.json("stacks", *(process.pid for process in processes), "--all")
    [group] = reply["groups"]
    assert paths(group, "pids") == expected and len(expected) == 3
    assert odd(reply) == [("place", str(processes[2].pid), "answer_and_wait")]
    everyone = ranges(process.pid for process in processes)
    assert [(b["depth"], b["pids"], b["threads"]) for b in group["tree"][:2]] == [
        (0, everyone, 4), (1, str(processes[2].pid), 1)
    ]


def test_a_deadlock_is_odd_and_libc_has_no_lines(
    cli: Cli, start: Start, workspace: Workspace
) -> None:
    stuck = at_rest(start(workspace.program("stacks/deadlocks", "-pthread")))
    [group] = cli.json("stacks", stuck.pid, at_rest(start(worker(workspace))).pid)["groups"]
    assert (group["odd"][0]["kind"], group["odd"][0]["pids"]) == ("deadlock", str(stuck.pid))
    frames = [frame for branch in group["tree"] for frame in branch["frames"]]
    in_libc = [frame for frame in frames if "libc.so" in frame["library"]]
    assert in_libc and not any("line" in frame for frame in in_libc)


def test_other_threads_count_where_the_main_ones_agree(
    cli: Cli, start: Start, workspace: Workspace
) -> None:
    job = ranks(start, "helped", 4, "HELPED=1", worker(workspace))
    pids = [each.pid for each in job]
    assert odd(cli.json("stacks", *pids)) == []
    move(job[1], "west")
    assert odd(cli.json("stacks", *pids)) == [("thread", "1", "answer_and_wait")]
    move(job[2], "west")
    assert odd(cli.json("stacks", *pids)) == []


def test_missing_and_failed_ranks_are_odd(
    cli: Cli, start: Start, workspace: Workspace
) -> None:
    for rank in 0, 1, 2, 5:
        at_rest(start(*as_lsf_rank("gaps", rank, 7), worker(workspace)))
    selection = f"--job={job_id('gaps')}"
    assert odd(cli.json("stacks", selection)) == [("missing", "3-4,6", None)]
    assert odd(cli.json("stacks", selection, "--rank=0-3")) == []
    # Only this one has the thread that is asked for.
    other = at_rest(start(*as_lsf_rank("gaps", 4, 7), worker(workspace)))
    result = cli.run("stacks", selection, f"--thread={other.pid}", "--json")
    assert result.returncode == 3, result.stderr
    assert odd(json.loads(result.stdout)) == [("missing", "3,6", None), ("failed", "0-2,5", None)]


@pytest.mark.parametrize("rocm", ["5.2"], indirect=True)
def test_a_stuck_gpu_queue_makes_a_rank_odd(cli: Cli, rocm: Rocm) -> None:
    job = [rocm.hsa(*as_lsf_rank("gpu", rank, 2)[1:]) for rank in range(2)]
    for program in job:
        program.do("run", 8)
    job[1].do("hang", 2)
    [group] = cli.json("stacks", *(program.pid for program in job))["groups"]
    stuck = {"kind": "gpu_queue", "ranks": "1", "detail": "a GPU queue is stuck at the kernel east"}
    assert group["odd"][0] == stuck
    assert " is stuck at the kernel east\n" in cli.ok("stacks", job[1].pid)
    job[1].do("release")
    assert cli.json("stacks", job[1].pid)["stuck_queues"] == []


def test_a_claimed_build_id_lends_no_names(
    cli: Cli, start: Start, workspace: Workspace, shared_tmp: Path
) -> None:
    """Five files have one build id and one size. Two of them say that `east` is `fake`."""
    honest = worker(workspace, "-Wl,--build-id=0x0123456789abcdef").read_bytes()
    forged = honest.replace(b"east\0", b"fake\0")
    expected: dict[str, set[int]] = {"east": set(), "fake": set()}
    for number, content in enumerate([forged, honest, honest, forged, honest]):
        program = shared_tmp / f"copy{number}"
        program.write_bytes(content)
        os.chmod(program, 0o755)
        for _ in range(2):
            expected["east" if content is honest else "fake"].add(at_rest(start(program)).pid)
    [group] = cli.json("stacks", *sorted(expected["east"] | expected["fake"]))["groups"]
    found: dict[str, set[int]] = {name: set() for name in expected}
    for branch in group["tree"]:
        for name in found.keys() & {frame.get("function") for frame in branch["frames"]}:
            found[name] |= members(branch["pids"])
    assert found == expected


def test_half_is_not_most(cli: Cli, start: Start, workspace: Workspace) -> None:
    processes = [at_rest(start(worker(workspace))) for _ in range(3)]
    move(processes[0], "west")
    pids = [process.pid for process in processes]
    assert "\nmost:\n" in cli.ok("stacks", *pids) and "\nhalf:\n" in cli.ok("stacks", *pids[:2])
