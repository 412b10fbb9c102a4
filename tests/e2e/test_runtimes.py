"""Runtimes: what inspect reads of them, their events, and what tools can ask about them."""

import errno
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, Event, kinds, living, logs, select
from support.footprint import Footprint
from support.glibc import Glibc
from support.process import OFFLINE, Process, Start, ready
from support.workspace import ROOT, Workspace

ABSENT, UNKNOWN, FINALISED, LOADED, INITIALISED = range(5)
LIBOMP, LIBGOMP, OPENCL = "libomp.so.5", "libgomp.so.1", "libOpenCL.so.1"
MPI = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}
MPI_ALONE = {
    "OMPI_MCA_ess_singleton_isolated": "1",  # No daemon, which would outlive the test.
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_pml": "ob1",
    "UCX_TLS": "self",
}


def driver(start: Start, glibc: Glibc, *commands: str) -> Process:
    process = ready(start(glibc.program("runtimes/driver", "-ldl", "-pthread")))
    for command in commands:
        process.ask(command)
    return process


def states(cli: Cli, process: Process) -> list[tuple[str, str, str]]:
    reply = cli.json("inspect", process.pid, "--only=runtimes")
    assert reply["incomplete"] == []
    return [(each["name"], each["implementation"], each["state"]) for each in reply["runtimes"]]


def runtime_events(events: list[Event]) -> list[tuple[str, str, bool]]:
    living(events)
    return [(e["event"], e["name"], e["replayed"]) for e in events if "implementation" in e]


def asks(compiler: Workspace | Glibc, options: str) -> str:
    return f"{compiler.library('runtimes/asks')}:{options}"


def perfstubs(glibc: Glibc) -> Path:
    return glibc.library("runtimes/perfstubs")


@pytest.mark.parametrize(
    "library, name, implementation, first, command",
    [
        (LIBGOMP, "openmp", "libgomp", "initialised", "parallel"),
        (LIBOMP, "openmp", "libomp", "loaded", "parallel"),
        (OPENCL, "opencl", "icd", "loaded", "platforms"),
    ],
)
def test_inspect_and_events_follow_a_real_runtime(
    cli: Cli,
    start: Start,
    host: Glibc,
    attach: Attach,
    library: str,
    name: str,
    implementation: str,
    first: str,
    command: str,
) -> None:
    process = driver(start, host)
    assert states(cli, process) == []
    early = attach(process.pid, "events")
    process.ask(f"open {library}")
    assert states(cli, process) == [(name, implementation, first)]
    process.ask(command)
    assert states(cli, process) == [(name, implementation, "initialised")]
    birth = early.until("runtime_init")
    late = attach(process.pid, "events")
    assert runtime_events(late.detach()) == [("runtime_init", name, True)]
    assert runtime_events(early.detach()) == [("runtime_init", name, False)]

    (listed,) = cli.json("inspect", process.pid)["runtimes"]
    assert re.fullmatch(r"\d\.\d", listed["version"]) and birth["version"] == listed["version"]
    assert select(early.events, "library_load", id=birth["library"], path=listed["library"])
    assert re.search(
        rf"{name} +{implementation} +{listed['version']} +initialised",
        cli.ok("inspect", process.pid),
    )


@pytest.mark.parametrize("implementation", MPI)
def test_mpi_has_the_state_that_it_reports_itself(
    root: None, cli: Cli, start: Start, host: Glibc, attach: Attach, implementation: str
) -> None:
    program = host.program("runtimes/driver", "-ldl", "-pthread")
    process = ready(start(*OFFLINE, program, env=os.environ | MPI_ALONE))
    process.ask(f"open {MPI[implementation]}")
    client = attach(process.pid, "events")
    for command, state, own in (
        ("ask MPI_Initialized", "loaded", "00"),
        ("call MPI_Init", "initialised", "10"),
        ("call MPI_Finalize", "finalised", "11"),
    ):
        assert process.ask(command) == "0"
        assert process.ask("ask MPI_Initialized") + process.ask("ask MPI_Finalized") == own
        assert ("mpi", implementation, state) in states(cli, process)
    client.detach()
    assert all(event["time_ns"] for event in client.events if event.get("name") == "mpi")
    assert [each for each in runtime_events(client.events) if each[1] == "mpi"] == [
        ("runtime_init", "mpi", False),
        ("runtime_fini", "mpi", False),
    ]
    assert select(client.events, "runtime_init", name="mpi", rank=0, size=1)
    package = {"openmpi": "libopenmpi3", "mpich": "libmpich12"}[implementation]
    release = subprocess.check_output(["dpkg-query", "-Wf${Version}", package], text=True)
    assert release.startswith(select(client.events, "runtime_init", name="mpi")[0]["version"] + "-")


def test_a_runtime_ends_before_its_library_and_can_come_again(
    start: Start, glibc: Glibc, attach: Attach
) -> None:
    process = driver(start, glibc, f"open {perfstubs(glibc)}", "call ps_initialize_")
    client = attach(process.pid, "events:only=namespace+library+runtime")
    for command in ("close", f"open {perfstubs(glibc)}", "call ps_initialize_"):
        process.ask(command)
    living(client.detach())
    assert select(client.events, "runtime_init", name="perfstubs", replayed=True)
    assert kinds(client.live()) == [
        "runtime_fini", "library_unload", "library_load", "runtime_init"
    ]


def test_a_tool_waits_for_a_runtime(
    workspace: Workspace, start: Start, host: Glibc, attach: Attach
) -> None:
    process = driver(start, host)
    footprint = Footprint(process.pid)
    assert logs(attach(process.pid, asks(workspace, "name=openmp")).detach()) == [
        f"state {ABSENT}", "fini"
    ]
    footprint.assert_restored()

    client = attach(process.pid, asks(workspace, "name=openmp"))
    process.ask(f"open {LIBOMP}")
    client.until("log", message="loaded")
    process.ask("parallel")
    client.until("log", message="initialised")
    assert logs(client.detach()) == [f"state {ABSENT}", "loaded", "initialised", "fini"]

    late = attach(process.pid, asks(workspace, "name=openmp"))
    assert logs(late.events) == [f"state {INITIALISED}", "loaded", "initialised"]


def test_a_component_loads_once_its_runtime_is_initialised(
    workspace: Workspace, start: Start, host: Glibc, attach: Attach
) -> None:
    component = workspace.library("runtimes/component")
    beside = os.path.relpath(component, workspace.library("runtimes/asks").parent)
    process = driver(start, host)
    client = attach(process.pid, asks(workspace, f"name=openmp,component={beside}"), "events")
    assert "component.so" not in Path(f"/proc/{process.pid}/maps").read_text()
    process.ask(f"open {LIBGOMP}")
    client.until("log", message="component 1")
    assert logs(client.detach())[1:] == ["component 1", "component fini", "fini"]
    assert not [event for event in client.events if "component.so" in event.get("path", "")]

    client = attach(process.pid, asks(workspace, "name=openmp,component=/no/such.so"))
    _, failure, last = logs(client.detach())
    assert "/no/such.so" in failure and "No such file" in failure and last == "fini"

    client = attach(process.pid, asks(workspace, f"name=openmp,component={beside},twice,fails"))
    _, ran, first, second, last = logs(client.detach())
    assert ran == "component fails" and "init failed" in first and "failed before" in second
    assert last == "fini"


@pytest.mark.parametrize(
    "library, name, result, state, command",
    [
        (LIBOMP, "openmp", 0, INITIALISED, "parallel"),
        (OPENCL, "opencl", 0, INITIALISED, "platforms"),
        (MPI["mpich"], "mpi", -errno.ENOTSUP, LOADED, "ask MPI_Initialized"),
        (LIBGOMP, "mpi", -errno.ENOENT, ABSENT, "parallel"),
    ],
)
def test_a_tool_has_a_runtime_initialised(
    workspace: Workspace,
    start: Start,
    host: Glibc,
    attach: Attach,
    library: str,
    name: str,
    result: int,
    state: int,
    command: str,
) -> None:
    process = driver(start, host, f"open {library}")
    events = attach(process.pid, asks(workspace, f"name={name},initialise"), "events").detach()
    assert f"initialise {result}, state {state}" in logs(events)
    assert len(select(events, "runtime_init", name=name)) == (state == INITIALISED)
    assert process.ask(command) == driver(start, host, f"open {library}").ask(command)
    process.end_input()
    assert process.wait() == 0


def test_an_unknown_name_is_refused(
    workspace: Workspace, start: Start, host: Glibc, cli: Cli
) -> None:
    result = cli.run("attach", driver(start, host).pid, "--tool", asks(workspace, "name=mpii"))
    assert result.returncode == 1 and f"state {-errno.EINVAL}" in result.stderr


def test_the_initialising_call_waits_for_the_tool(
    start: Start, glibc: Glibc, attach: Attach
) -> None:
    process = driver(start, glibc)
    client = attach(process.pid, asks(glibc, "name=perfstubs"), "events:only=runtime")
    process.ask(f"open {perfstubs(glibc)}")
    process.ask("call ps_initialize_")
    returned_ns = time.monotonic_ns()
    (birth,) = select(client.detach(), "runtime_init")
    (heard,) = select(client.events, "log", message="initialised")
    assert birth["time_ns"] < heard["time_ns"] < returned_ns


def test_a_change_that_a_sweep_sees_within_its_call_has_a_time(
    start: Start, glibc: Glibc, attach: Attach
) -> None:
    program = glibc.program("runtimes/driver", "-ldl", "-pthread")
    process = ready(start(program, env=os.environ | {"LINGER": "1"}))
    process.ask(f"open {perfstubs(glibc)}")
    client = attach(process.pid, "events:only=runtime")
    called_ns = time.monotonic_ns()
    assert process.ask("call ps_initialize_") == "inside"
    sweeper = attach(process.pid, asks(glibc, "name=perfstubs"))
    assert logs(sweeper.events)[0] == f"state {INITIALISED}"
    assert process.ask("") == "0"
    (birth,) = select(client.detach(), "runtime_init")
    assert called_ns < birth["time_ns"] < time.monotonic_ns()


def test_the_example_gets_the_workers(
    workspace: Workspace, start: Start, host: Glibc, attach: Attach
) -> None:
    process = driver(start, host, f"open {LIBOMP}")
    client = attach(process.pid, workspace.library(str(ROOT / "examples/tools/waits_for_openmp")))
    process.ask("parallel")
    lines = logs(client.detach())
    assert sorted(lines) == sorted(f"worker {tid}" for tid in process.tids() - {process.pid})
    assert len(lines) == 2
