"""The runtimes' API tables, for tools that come at any time."""

import re
import subprocess
from pathlib import Path

from support.cli import Cli
from support.events import Attach, Client, read_events, select
from support.gpu import HSA_VERSIONS, Rocm
from support.workspace import Workspace

HSA, HIP, ROCTX = 1, 2, 4
LOAD = "hsa_signal_load_relaxed"


def wrapper(workspace: Workspace, name: str, priority: int = 0) -> Path:
    return workspace.library("gpu/wraps_tables", f"-DPRIORITY={priority}", name=f"{name}.so")


def path_of_call(client: Client, function: str) -> list[str]:
    """Who sees the next call, in order. Our tracer reports it as it returns."""
    start = len(client.events)
    client.until("gpu_call_enter", function=function)
    said = select(client.events[start:], "log", message=function)
    client.until("gpu_call", function=function)
    return [event["tool"] for event in said]


def test_wrappers_chain_and_leave_in_any_order(
    cli: Cli, rocm: Rocm, attach: Attach, workspace: Workspace
) -> None:
    """A profiler is in the table from the start, and four threads keep using it."""
    profiler = workspace.library("gpu/onload")
    program = rocm.hsa(f"HSA_TOOLS_LIB={profiler}", stderr=subprocess.PIPE)
    tools = [wrapper(workspace, name, -rank) for rank, name in enumerate("abc")]
    client = attach(program.pid, *reversed(tools), "gpu:entries")
    told = {"type": HSA, "version": HSA_VERSIONS[rocm.version], "instance": 0, "tables": 1}
    assert [event["fields"] for event in select(client.events, "record")] == [told] * 3
    for leaver, left in ("", "abc"), ("b", "ac"), ("a", "c"), ("c", ""):
        if leaver:
            program.do("start")
            cli.ok("detach", program.pid, leaver)
            program.do("stop")
        program.do("time_calls", 1)
        assert path_of_call(client, LOAD) == list(left)
    client.detach()
    program.do("time_calls", 1)
    program.finish()
    assert program.process.read_errors().split() == ["call"] * 5


def test_asking_before_the_runtime_starts(rocm: Rocm, attach: Attach, workspace: Workspace) -> None:
    program = rocm.hsa(initialised=False)
    client = attach(program.pid, wrapper(workspace, "a"))
    assert not select(client.events, "record")
    for instance in range(2):
        program.do("init")
        program.do("time_calls", 1)
        assert client.until("record")["fields"]["instance"] == instance
        assert client.read()["message"] == LOAD
        program.do("shut_down")


def test_having_it_initialised(rocm: Rocm, attach: Attach, workspace: Workspace) -> None:
    program = rocm.hsa(initialised=False)
    client = attach(program.pid, f"{wrapper(workspace, 'a')}:initialise")
    assert select(client.events, "record")
    program.do("init")
    program.do("time_calls", 1)
    client.until("log", message=LOAD)


def test_a_start_amid_our_own(rocm: Rocm, attach: Attach, workspace: Workspace) -> None:
    program = rocm.hip(initialised=False)
    client = attach(program.pid, workspace.library("gpu/starts_hsa"))
    while len(select(client.events, "log", message="0")) < 2:
        client.read()
    program.do("init")
    program.do("run", 8)
    program.finish()


def test_hip_and_roctx(rocm: Rocm, attach: Attach, workspace: Workspace) -> None:
    """Only HIP 6 has tables of its own."""
    program = rocm.hip(initialised=False)
    client = attach(program.pid, wrapper(workspace, "a"), "gpu:entries,calls=hip+roctx")
    told = {event["fields"]["type"]: event["fields"] for event in select(client.events, "record")}
    assert {kind: fields["tables"] for kind, fields in told.items()} == {
        HIP: 0 if rocm.version == "5.2" else 2,
        ROCTX: 0,
    }
    assert told[HIP]["version"].startswith(rocm.version)
    program.do("init")
    program.do("list")
    assert path_of_call(client, "hipGetDeviceCount") == ["a"]
    program.do("allocate", 4096)
    assert client.until("gpu_mark")["name"] == "changed"
    events = client.detach()
    assert [event["name"] for event in select(events, "runtime_init")] == ["roctx", "hsa", "hip"]
    assert not [event for event in select(events, "log") if event["tool"] == "gpu"]


def test_entries_are_where_the_header_has_them(
    rocm: Rocm, attach: Attach, workspace: Workspace
) -> None:
    header = (rocm.include / "hsa/hsa_api_trace.h").read_text()
    expected = set()
    for table, name in enumerate(["CoreApiTable", "AmdExtTable"]):
        body = header.split(f"struct {name} {{")[1].split("};")[0]
        for at, function in enumerate(re.findall(r"(\w+)_fn;", body)):
            expected.add(f"{function} {table} {at}")
    client = attach(rocm.hsa().pid, workspace.library("gpu/lists_entries"))
    found = {event["message"] for event in select(client.events, "log")}
    assert found <= expected
    assert all("intercept" in each or "_register" in each for each in expected - found)


def test_an_onload_tool_starts_late(
    cli: Cli, rocm: Rocm, attach: Attach, workspace: Workspace
) -> None:
    tool = workspace.library("gpu/onload")
    program = rocm.hsa(initialised=False, stderr=subprocess.PIPE)
    assert "has not started HSA" in cli.refusal("attach", program.pid, f"--tool={tool}")
    program.do("init")
    program.do("time_calls", 1)
    client = attach(program.pid, tool)
    program.do("time_calls", 2)
    client.detach()
    program.do("time_calls", 1)
    program.finish()
    assert program.process.read_errors().split() == ["call", "call", "unloaded"]


def test_a_table_that_is_too_small(
    cli: Cli, rocm: Rocm, attach: Attach, workspace: Workspace
) -> None:
    def shrunk(size: int) -> int:
        program = rocm.hsa(f"HSA_TOOLS_LIB={workspace.library('gpu/onload', f'-DSHRINK={size}')}")
        return program.pid

    assert re.search(r"cannot follow hsa: .* hsa_\w+", cli.refusal("trace", shrunk(128), "--gpu"))
    assert "sizes are not credible" in cli.refusal("trace", shrunk(1001), "--gpu")
    # One entry short, of a function that we can do without.
    [message] = select(attach(shrunk(1008), "gpu").events, "log")
    assert message["message"].endswith(": hsa_executable_iterate_program_symbols")


def test_a_runtime_that_is_loaded_later(rocm: Rocm, attach: Attach, workspace: Workspace) -> None:
    program = rocm.run(workspace.program("gpu/loads_hsa", *rocm.flags), initialised=False)
    client = attach(program.pid, "gpu", options=["--wait"])
    for _ in range(2):
        program.do("init")
        client.until("runtime_init", name="hsa")
        gpu = client.until("gpu_agent", name="gfx90a")
        program.do("shut_down")
        client.until("gpu_agent_end", id=gpu["id"])
        client.until("runtime_fini")
    client.detach()
    program.finish()


def test_from_the_start(cli: Cli, rocm: Rocm, tmp_path: Path) -> None:
    output = tmp_path / "run.jsonl"
    trace = Cli(cli.program).command("trace", "--gpu", "--follow", "-o", output, "--")
    program = rocm.hsa(launcher=trace)
    program.do("run", 8)
    program.finish()
    kernels = select(read_events(output), "gpu_kernel")
    assert len(kernels) == 32 and all(each["duration_ns"] is not None for each in kernels)
