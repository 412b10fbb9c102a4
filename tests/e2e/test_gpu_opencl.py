"""The gpu tool on a real OpenCL driver, PoCL."""

import os
import re
import statistics
from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import Attach, Event, kinds, read_events, select
from support.footprint import Footprint
from support.gpu import KERNELS, GpuProgram, NewProgram, Recording, alive
from support.modes import SOAK
from support.process import Argument, Start, wait_until
from support.workspace import Workspace

PLAIN, OUT_OF_ORDER, PROFILING = 0, 1, 2
ADOPTED = dict.fromkeys(["agents", "queues", "code_objects", "allocations"], "adopted")
DRIFT_NS = 1_000_000  # Between two clocks of the host, within a test.
PREFIX = os.environ.get("LATEATTACH_OPENCL", "")  # Where another PoCL and loader are installed.
POCL = Path(f"{PREFIX}/etc/OpenCL/vendors/pocl.icd")

Record = Callable[[GpuProgram, Argument], Recording]


@pytest.fixture
def on_pocl(workspace: Workspace) -> list[str]:
    """A command prefix: no other driver, and kernels that are compiled once for all tests."""
    if not POCL.exists():
        pytest.skip(f"needs PoCL, and there is no {POCL}")
    loader = [f"LD_LIBRARY_PATH={PREFIX}/lib"] if PREFIX else []
    return ["env", *loader, f"OCL_ICD_VENDORS={POCL}", f"POCL_CACHE_DIR={workspace.programs}/pocl"]


@pytest.fixture
def opencl(workspace: Workspace, start: Start, on_pocl: list[str]) -> NewProgram:
    def start_one(properties: int | None, by_pointer: bool = False) -> GpuProgram:
        flag = "-DBY_POINTER" if by_pointer else "-l:libOpenCL.so.1"
        program = GpuProgram(start(*on_pocl, workspace.program("gpu/uses_opencl", flag)))
        if properties is not None:
            program.do("init", properties)
        return program

    return start_one


@pytest.fixture
def record(cli: Cli, start: Start, workspace: Workspace) -> Record:
    return lambda program, tool: Recording(
        cli, start, program.pid, tool, workspace.scratch() / "events.jsonl"
    )


def assert_has_objects(births: list[Event], truth: Any) -> None:
    [agent] = select(births, "gpu_agent")
    assert [agent["handle"], agent["name"]] == truth["device"] and agent["type"] == "cpu"

    def handles(kind: str, key: str, **fields: object) -> list[str]:
        return sorted(each[key] for each in select(births, kind, agent=agent["id"], **fields))

    assert len([each for each in births if each["event"].startswith("gpu_")]) == 10
    assert handles("gpu_code_load", "address") == [truth["program"]]
    assert handles("gpu_queue_create", "handle") == sorted(x["queue"] for x in truth["lanes"])
    assert handles("gpu_alloc", "address", size=16) == sorted(x["buffer"] for x in truth["lanes"])


def kernels_by_worker(events: list[Event], workers: list[Any], count: int) -> list[list[Event]]:
    """Each of these launches must have come once, with its call and its end."""
    calls = {each["correlation"]: each for each in select(events, "gpu_call")}
    ends = {each["id"]: each for each in select(events, "gpu_kernel")}
    assert len(ends) == len(select(events, "gpu_kernel")) == len(select(events, "gpu_dispatch"))
    result = []
    for at, worker in enumerate(workers):
        dispatches = select(events, "gpu_dispatch", tid=worker["tid"])
        assert [each["name"] for each in dispatches] == [KERNELS[at % 2]] * count
        assert len({each["correlation"] for each in dispatches}) == count
        for each in dispatches if calls else []:
            call, end = calls[each["correlation"]], ends[each["id"]]
            assert (call["function"], call["tid"]) == ("clEnqueueNDRangeKernel", worker["tid"])
            assert call["parent"] is None and end["correlation"] == each["correlation"]
            assert end["time_ns"] is None or call["time_ns"] <= end["time_ns"]
        result.append([ends[each["id"]] for each in dispatches])
    return result


def assert_times_agree(kernels: list[list[Event]], truth: Any) -> None:
    """With the events of the workers that have them. Durations are equal to the nanosecond."""
    least_ns, most_ns = truth["clock_offset_ns"]
    offsets = []
    for ours, lane in zip(kernels, truth["lanes"]):
        assert all(each["duration_ns"] is not None for each in ours)
        for kernel, (start_ns, end_ns) in zip(ours, lane["times"][-len(ours):]):
            assert kernel["duration_ns"] == end_ns - start_ns > 0
            offsets.append(kernel["time_ns"] - start_ns)
    assert max(offsets) <= most_ns + DRIFT_NS
    assert statistics.median(offsets) >= least_ns - DRIFT_NS


@pytest.mark.parametrize(
    "properties, by_pointer", [(PROFILING, False), (PROFILING | OUT_OF_ORDER, True)]
)
def test_a_late_attach_with_two_tools(
    opencl: NewProgram, record: Record, workspace: Workspace, properties: int, by_pointer: bool
) -> None:
    program = opencl(properties, by_pointer)
    program.do("run", 8)
    first = record(program, "gpu")
    program.do("run", 8)
    follows = workspace.library("gpu/follows")
    second, third = record(program, "gpu:stacks"), record(program, follows)
    workers = program.do("run", 64)
    durations = program.do("copy", 4000)
    truth = program.do("list")
    followed, late, early = third.detach(), second.detach(), first.detach()

    assert select(early, "replay_end")[0]["gpu"] == {"opencl": ADOPTED}
    assert not any(each["replayed"] or each["time_ns"] for each in alive(early))
    assert all(each["replayed"] for each in alive(late))
    for events in early, late:
        assert_has_objects(alive(events), truth)
        kernels = kernels_by_worker(events, workers, 64)
        assert_times_agree(kernels, truth)
        for ours, lane in zip(kernels, truth["lanes"]):
            [queue] = select(events, "gpu_queue_create", handle=lane["queue"])
            assert {each["queue"] for each in ours} == {queue["id"]}
    functions = Counter(each["function"] for each in select(late, "gpu_call"))
    assert (functions["clSetKernelArg"], functions["clEnqueueMapBuffer"]) == (512, 32)
    assert "clGetEventInfo" not in functions and len(select(late, "gpu_kernel")) == 256
    assert select(late, "gpu_stack", correlation=kernels[0][0]["correlation"])[0]["frames"]

    agent = select(late, "gpu_agent")[0]["id"]
    copies = select(late, "gpu_copy")
    assert [(each["from"], each["to"], each["bytes"], each["duration_ns"]) for each in copies] == [
        (*ends, 4000, duration_ns)
        for ends, duration_ns in zip([(None, agent), (agent, agent), (agent, None)], durations)
    ]
    retired = {each["correlation"]: each["seq"] for each in select(followed, "gpu_retire")}
    for kernel in chain(*kernels_by_worker(followed, workers, 64)):
        assert kernel["seq"] < retired[kernel["correlation"]]
    program.finish()


def test_old_queues_are_timed_only_on_request(opencl: NewProgram, record: Record) -> None:
    program = opencl(PLAIN)
    program.do("run", 8)
    refusals = program.do("err")
    assert all(refusals)
    client = record(program, "gpu")
    workers = program.do("run", 16)
    assert program.do("err") == refusals
    kernels = chain(*kernels_by_worker(client.detach(), workers, 16))
    assert {(each["time_ns"], each["duration_ns"]) for each in kernels} == {(None, None)}
    assert program.do("list")["lanes"][0]["times"] == [[0, 0]] * 24

    client = record(program, "gpu:old_queues")
    workers = program.do("run", 32)
    durations = program.do("copy", 100)
    assert program.do("err") == refusals
    truth = program.do("list")
    events = client.detach()
    assert_has_objects(alive(events), truth)
    assert_times_agree(kernels_by_worker(events, workers, 32), truth)
    assert [each["duration_ns"] for each in select(events, "gpu_copy")] == durations
    assert len(select(events, "gpu_dispatch")) == 4 * 32

    # A kernel is still on the twin as we leave.
    client = record(program, "gpu:old_queues")
    program.do("hold")
    assert [kind for kind in kinds(client.detach()) if "kernel" in kind or "dispatch" in kind] == [
        "gpu_dispatch"
    ]
    program.do("open")
    program.do("run", 8)
    program.finish()


def test_old_queues_stay_out_of_order(opencl: NewProgram, record: Record) -> None:
    program = opencl(OUT_OF_ORDER)
    program.do("run", 8)
    client = record(program, "gpu:old_queues")
    program.do("overtake")
    kernels = select(client.detach(), "gpu_kernel", duration_ns=None)
    assert sorted(each["name"] for each in kernels) == ["east", "east", "north"]
    program.do("run", 8)
    program.finish()


def test_an_extension_that_is_looked_up_while_we_are_in(opencl: NewProgram, record: Record) -> None:
    program = opencl(PLAIN)
    for _ in range(2):
        client = record(program, "gpu")
        status = program.do("extension")
        [call] = select(client.detach(), "gpu_call", function="clFinalizeCommandBufferKHR")
        assert call["result"] == status == program.do("extension") < 0
    program.finish()


def test_objects_from_before_the_driver_starts(opencl: NewProgram, attach: Attach) -> None:
    program = opencl(None)
    client = attach(program.pid, "gpu:calls=none")
    program.do("init", PLAIN)
    for _ in range(2):
        workers = program.do("run", 8)
        truth = program.do("list")
        start = len(client.events)
        for _ in range(32):
            client.until("gpu_kernel")
        assert_has_objects(alive(client.events), truth)
        assert_times_agree(kernels_by_worker(client.events[start:], workers, 8), truth)
        program.do("release")
        while kinds(alive(client.events)) != ["gpu_agent"]:
            client.read()
        program.do("create")
    assert all(each["time_ns"] for each in select(client.events, "gpu_queue_create"))
    program.finish()
    assert kinds(client.rest()).count("runtime_init") == 1


def test_every_other_kind_of_command(opencl: NewProgram, record: Record) -> None:
    program = opencl(PLAIN)
    program.do("run", 8)
    client = record(program, "gpu:old_queues")
    program.do("shapes")
    events = client.detach()
    calls = {each["correlation"]: each["function"] for each in select(events, "gpu_call")}
    copies = [each for each in select(events, "gpu_copy", bytes=32) if each["duration_ns"]]
    assert [calls[each["correlation"]].removeprefix("clEnqueue") for each in copies] == [
        "WriteImage", "CopyImage", "CopyImageToBuffer", "CopyBufferRect", "ReadBufferRect",
        "WriteBufferRect", "CopyBufferToImage", "ReadImage", "SVMMemcpy",
    ]
    [task] = select(events, "gpu_kernel", name="north")
    assert calls[task["correlation"]] == "clEnqueueTask" and task["duration_ns"]
    assert len(select(events, "gpu_alloc", size=32)) == 4
    program.do("run", 8)
    program.finish()


def test_kernels_one_at_a_time(opencl: NewProgram, record: Record, workspace: Workspace) -> None:
    program = opencl(PLAIN)
    program.do("run", 8)
    client = record(program, f"{workspace.library('gpu/follows')}:serialise")
    workers = program.do("run", 16)
    events = client.detach()
    assert all(each["duration_ns"] for each in chain(*kernels_by_worker(events, workers, 16)))
    assert select(events, "record", name="overlaps")[0]["fields"] == {"count": 0}


@pytest.mark.soak
@pytest.mark.parametrize("by_pointer", [False, True])
def test_attaching_again_and_again(cli: Cli, opencl: NewProgram, by_pointer: bool) -> None:
    """The workers check each batch's sum."""
    program = opencl(PLAIN, by_pointer)
    program.do("run", 8)
    footprint = Footprint(program.pid)

    def references() -> int:
        return sum(lane["references"] for lane in program.do("list")["lanes"])

    before = references()
    program.do("start")
    seen = 0
    for round in range(200 if SOAK else 4):
        tool = "gpu:old_queues" if round % 2 else "gpu"
        seen += cli.ok("attach", program.pid, "--tool", tool, "-d", "30ms").count("gpu_kernel")
    program.do("stop")
    assert seen
    footprint.await_same_threads()
    footprint.assert_restored()
    wait_until(lambda: references() <= before, "we hold nothing of its queues")
    program.finish()


def test_clpeak(cli: Cli, on_pocl: list[str], tmp_path: Path) -> None:
    """PoCL's own tracer gives the truth: a line for each change in the state of a command."""
    ours, theirs = tmp_path / "events.jsonl", tmp_path / "pocl.log"
    tracing = cli.under(*on_pocl, "POCL_TRACING=text", f"POCL_TRACING_OPT={theirs}")
    options = "--tool=gpu:calls=none", "--exact", "-o", ours
    assert "launch latency" in tracing.ok("run", *options, "--", "clpeak", "--kernel-latency")
    pattern = r"(\d+) \| EV ID (\d+) .*\| ndrange_kernel \| (running|complete) \|.* name=(\w+)"
    times: dict[tuple[str, str], dict[str, int]] = {}
    for time_ns, id, state, name in re.findall(pattern, theirs.read_text()):
        times.setdefault((id, name), {})[state] = int(time_ns)
    events = read_events(ours)
    assert len(times) > 100 and alive(events)
    assert [(each["name"], each["duration_ns"]) for each in select(events, "gpu_kernel")] == [
        (name, each["complete"] - each["running"]) for (_, name), each in times.items()
    ]
