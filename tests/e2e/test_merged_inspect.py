"""`inspect` of many processes: what differs, and what conflicts."""

import socket
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.merged import as_lsf_rank, worker
from support.needs import require_two_cpus
from support.process import Start, at_rest
from support.workspace import Workspace

TWINS = {"OpenMP": ("libgomp.so.1", "libomp.so.5"), "MPI": ("libmpi.so.40", "libmpich.so.12")}


def differences(group: Any) -> dict[tuple[str, str], list[tuple[str, Any]]]:
    return {
        (fact["part"], fact["name"]): [(value["ranks"], value["value"]) for value in fact["values"]]
        for fact in group["facts"]
        if fact["differs"]
    }


def test_what_differs_is_shown(cli: Cli, start: Start, workspace: Workspace) -> None:
    old, new = (
        workspace.library("bench/filler", f"-Wl,--build-id=0x{digits}", name=name)
        for digits, name in (("aaaaaaaa", "libfill.so.1"), ("bbbbbbbb", "libfill-2.so"))
    )
    loads: list[list[Path]] = [[old], [new], [old], []]
    pids = [
        at_rest(start(*as_lsf_rank("differ", rank, 4), worker(workspace), *libraries)).pid
        for rank, libraries in enumerate(loads)
    ]
    assert "\nnothing differs\n" in cli.ok("inspect", pids[0], pids[2])
    cli.ok("attach", pids[2], "--tool=events", "--keep")
    [group] = cli.json("inspect", *pids, "--only=namespaces,tools")["groups"]
    assert differences(group) == {
        ("library", "libfill"): [
            ("1", f"{new}, build bbbbbbbb"), ("0,2", f"{old}, build aaaaaaaa"), ("3", None)
        ],
        ("tool", "events"): [("2", "kept"), ("0-1,3", None)],
    }
    text = cli.ok("inspect", *pids)
    assert "  tool events\n    rank 2: kept\n    3 ranks (0-1,3): none\n" in text
    assert "libc.so" not in text and "libc.so" in cli.ok("inspect", *pids, "--all")


@pytest.mark.parametrize("title", TWINS)
def test_two_runtimes_conflict(cli: Cli, start: Start, workspace: Workspace, title: str) -> None:
    require_two_cpus()  # Or they would share a core too.
    one, both = (
        at_rest(start(*as_lsf_rank("twins", n - 1, 2), worker(workspace), *TWINS[title][:n]))
        for n in (1, 2)
    )
    assert "conflicts" not in cli.json("inspect", one.pid)
    [conflict] = cli.json("inspect", both.pid)["conflicts"]
    assert all(word in conflict["detail"] for word in (title, *TWINS[title]))
    assert f"conflicts:\n  {conflict['detail']}\n" in cli.ok("inspect", both.pid)
    [group] = cli.json("inspect", one.pid, both.pid)["groups"]
    assert group["conflicts"] == [{**conflict, "ranks": "1"}]


def test_sharing_a_core_is_a_conflict(cli: Cli, start: Start, workspace: Workspace) -> None:
    cpus = require_two_cpus()
    pins = [["taskset", "-c", str(cpu)] for cpu in (cpus[0], cpus[1], cpus[0])] + [["env"]] * 2
    pids = [
        at_rest(start(*pin, *as_lsf_rank("pins", rank, 5), worker(workspace))).pid
        for rank, pin in enumerate(pins)
    ]
    [conflict] = cli.json("inspect", *pids)["groups"][0]["conflicts"]
    assert (conflict["kind"], conflict["ranks"]) == ("shared_core", "0,2")
    assert conflict["detail"].endswith(f"{socket.gethostname()}, CPU {cpus[0]}")

    team = "env", "TEAM=1", "OMP_WAIT_POLICY=passive", worker(workspace), "libgomp.so.1"
    assert "conflicts" not in cli.json("inspect", at_rest(start(*team)).pid)
    picture = cli.json("inspect", at_rest(start(*pins[1], *team)).pid)
    assert picture["process"]["core"] == str(cpus[1])
    assert picture["conflicts"] == [
        {"kind": "shared_core", "detail": "3 OpenMP threads are pinned to one core"}
    ]
