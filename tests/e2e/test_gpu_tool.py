"""The gpu tool on the real ROCr and HIP: replay, dispatches, times and ranges."""

import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import Attach, Client, Event, json_lines, kinds, select
from support.footprint import Footprint
from support.gpu import KERNELS, NAMES, GpuProgram, Recording, Rocm, alive
from support.modes import SOAK
from support.process import Start
from support.puppet import Puppet
from support.workspace import Workspace

COMPLETE = dict.fromkeys(["agents", "queues", "code_objects", "allocations"], "complete")
CLOCK_SLACK_NS = 2_000_000  # The runtime's and our own comparisons of clocks can be preempted.
SOAK_MARKS = [pytest.mark.soak, pytest.mark.skipif(not SOAK, reason="./dev soak runs it")]


Record = Callable[[int, str], tuple[Recording, Recording]]


@pytest.fixture
def record(cli: Cli, start: Start, workspace: Workspace, tmp_path: Path) -> Record:
    """Attaches that tool, and then follows.c through a second client."""
    follows = workspace.library("gpu/follows")
    return lambda pid, tool: (
        Recording(cli, start, pid, tool, tmp_path / "first.jsonl"),
        Recording(cli, start, pid, follows, tmp_path / "second.jsonl"),
    )


def rows(events: list[Event], kind: str, *keys: str) -> list[list[Any]]:
    return [[event[key] for key in keys] for event in select(events, kind)]


def by_id(events: list[Event], kind: str) -> dict[int, Event]:
    chosen = select(events, kind)
    assert len({event["id"] for event in chosen}) == len(chosen)
    return {event["id"]: event for event in chosen}


def assert_has_objects(births: list[Event], truth: Any) -> None:
    """The runtime has queues and allocations of its own too."""
    assert rows(births, "gpu_agent", "handle", "name") == truth["agents"]
    assert rows(births, "gpu_code_load", "address", "size") == truth["code_objects"]
    host, gpu = (agent["id"] for agent in select(births, "gpu_agent"))
    for handle, _ in truth["queues"]:
        assert len(select(births, "gpu_queue_create", handle=handle, agent=gpu, size=64)) == 1
    for at, (address, size) in enumerate(truth["allocations"]):
        owner = gpu if at else host
        assert len(select(births, "gpu_alloc", address=address, size=size, agent=owner)) == 1


def ended(client: Client, count: int) -> list[Event]:
    """Detaches once that many kernels have been reported to have ended."""
    for _ in range(count):
        client.until("gpu_kernel")
    return client.detach()


def test_a_late_attach_amid_four_threads(cli: Cli, rocm: Rocm, record: Record) -> None:
    program = rocm.hsa()
    program.do("start")
    first, second = record(program.pid, "gpu:stacks")
    second.until("gpu_kernel")
    program.do("stop")
    before = program.do("list")
    workers = program.do("run", 96)
    truth = program.do("list")
    # In this order, since the second may still be behind with the counters that it publishes.
    others, events = second.detach(), first.detach()

    [end] = select(events, "replay_end")
    assert end["gpu"] == {"hsa": COMPLETE} and "lost" not in kinds(events)
    alive(events)
    assert_has_objects([event for event in events if event["replayed"]], truth)

    queues = {birth["handle"]: birth["id"] for birth in select(events, "gpu_queue_create")}
    for stream in events, others:
        dispatches = by_id(stream, "gpu_dispatch")
        assert dispatches.keys() == by_id(stream, "gpu_kernel").keys()
        for (handle, written), (_, earlier) in zip(truth["queues"], before["queues"]):
            of_queue = select(stream, "gpu_dispatch", queue=queues[handle])
            packets = [each["packet"] for each in of_queue]
            assert packets == list(range(packets[0], written)) and packets[0] <= earlier
        assert all(each["name"] == NAMES[each["grid_x"] - 1] for each in dispatches.values())
        last = list(dispatches.values())[-4 * 96:]
        assert Counter((each["tid"], each["name"]) for each in last) == {
            (worker["tid"], name): 96 for worker, name in zip(workers, NAMES)
        }

    calls, dispatches = by_id(events, "gpu_call"), by_id(events, "gpu_dispatch")
    order = {(each["event"], each["id"]): each["seq"] for each in others}
    counters = {each["correlation"]: each["value"] for each in select(events, "gpu_counter")}
    for each in last:
        id, correlation = each["id"], each["correlation"]
        assert dispatches[id]["correlation"] == correlation
        call = calls[correlation]
        assert call["function"] == "hsa_queue_add_write_index_screlease"
        assert call["tid"] == each["tid"]
        assert order["gpu_dispatch", id] < order["gpu_kernel", id]
        assert order["gpu_kernel", id] < order["gpu_retire", correlation]
        assert counters[correlation] == each["packet"]
    [stack] = select(events, "gpu_stack", correlation=last[0]["correlation"])
    innermost = stack["frames"].split()[0]
    assert "launch" in cli.ok("print", program.pid, "--where", innermost)
    assert select(events, "library_load")[0]["path"].endswith("uses_hsa")
    # Nobody asked to change the old queues.
    assert {each["duration_ns"] for each in select(events, "gpu_kernel")} == {None}
    program.finish()


@pytest.mark.parametrize("timed", [False, True])
def test_producers_that_overtake_on_a_full_queue(rocm: Rocm, attach: Attach, timed: bool) -> None:
    program = rocm.hsa()
    client = attach(program.pid, "gpu:calls=none" + ",old_queues" * timed)
    workers = program.do("flood")
    events = ended(client, 800)
    dispatches = select(events, "gpu_dispatch")
    assert [each["packet"] for each in dispatches] == list(range(800))
    assert Counter((each["tid"], each["name"]) for each in dispatches) == {
        (worker["tid"], name): 200 for worker, name in zip(workers, NAMES)
    }
    assert len({each["correlation"] for each in dispatches}) == 800
    assert {each["time_ns"] is not None for each in select(events, "gpu_kernel")} == {timed}


def test_objects_that_come_and_go(rocm: Rocm, attach: Attach) -> None:
    program = rocm.hsa()
    client = attach(program.pid, "gpu:calls=none")
    for command in "free", "allocate 12288", "load 1", "unload", "load", "renew_queues":
        program.do(command)
    program.do("run", 16)
    truth = program.do("list")
    events = ended(client, 64)
    assert_has_objects(alive(events), truth)
    timed = [event["event"] for event in client.live() if event["time_ns"]]
    assert [kind for kind in timed if kind not in ("gpu_dispatch", "gpu_kernel")] == [
        "gpu_free", "gpu_alloc", "gpu_code_load", "gpu_code_unload", "gpu_code_load",
        *["gpu_queue_destroy", "gpu_queue_create"] * 3,
    ]
    # New queues are timed, whether or not a kernel has a signal.
    assert all(each["duration_ns"] is not None for each in select(events, "gpu_kernel"))


@pytest.mark.parametrize("rounds", [2, pytest.param(100, marks=SOAK_MARKS)])
def test_attaching_while_objects_come_and_go(rocm: Rocm, attach: Attach, rounds: int) -> None:
    program = rocm.hsa()
    for round in range(rounds):
        program.do("churn", 1)
        client = attach(program.pid, "gpu:calls=none" + ",old_queues" * (round % 2))
        client.until("gpu_code_unload")
        program.do("churn", 0)
        births = alive(client.detach())
        assert_has_objects(births, program.do("list"))
        assert not select(births, "gpu_queue_create", size=128, replayed=False)
    program.finish()


def test_a_runtime_that_starts_later_and_again(rocm: Rocm, attach: Attach) -> None:
    program = rocm.hsa(initialised=False)
    client = attach(program.pid, "gpu:calls=none")
    for _ in range(2):
        program.do("init")
        program.do("run", 8)
        began_ns, ended_ns = program.do("copy", 4000)
        truth = program.do("list")
        program.do("shut_down")
        start = len(client.events)
        client.until("runtime_fini", name="hsa")
        life = client.events[start:]
        assert life[0]["event"] == "runtime_init" and not alive(client.events)
        assert_has_objects([e for e in life if e["event"] != "gpu_alloc" or e["time_ns"]], truth)
        assert sorted(each["name"] for each in select(life, "gpu_kernel")) == sorted(NAMES * 8)
        host, gpu = (agent["id"] for agent in select(life, "gpu_agent"))
        copies = rows(life, "gpu_copy", "bytes", "from", "to")
        assert copies == [[4000, host, gpu], [4000, gpu, host]]
        for start_ns, duration_ns in rows(life, "gpu_copy", "time_ns", "duration_ns"):
            assert began_ns < start_ns <= start_ns + duration_ns < ended_ns + CLOCK_SLACK_NS
    client.detach()
    program.finish()


def timed_hang(program: GpuProgram, client: Client, behind: int) -> tuple[Any, list[Event]]:
    program.do("hang", behind)
    client.until("gpu_dispatch")
    time.sleep(0.02)  # So that the kernel takes a time worth comparing.
    truth = program.do("release")
    kernels = (client.until("gpu_kernel", name="east") for _ in range(behind + 1))
    return truth, list(kernels)


@pytest.mark.parametrize("environment", [[], ["HSA_CU_MASK=0:0-3"]], ids=["own", "global"])
def test_old_queues_keep_their_compute_units(
    rocm: Rocm, attach: Attach, environment: list[str]
) -> None:
    program = rocm.hsa(*environment)
    program.do("set_masks", 3)
    program.do("run", 8)
    program.do("copy", 100)
    client = attach(program.pid, "gpu:calls=none,old_queues")
    program.do("run", 8)
    ended(client, 32)
    assert program.do("count_masks", 3) == 3
    program.finish()


def test_kernels_that_are_launched_in_clusters(cli: Cli, rocm: Rocm, attach: Attach) -> None:
    program = rocm.hsa()
    program.do("use_clusters", 1)
    client = attach(program.pid, "gpu:calls=none")
    program.do("hang", 0)
    dispatch = client.until("gpu_dispatch", name="east")
    assert [dispatch[f"grid_{axis}"] for axis in "xyz"] == [2 * 2, 3 * 7 * 10, 5 * 4]
    [hung] = [each for each in cli.json("inspect", program.pid)["gpu"]["queues"] if each["next"]]
    assert (hung["next"], hung["oldest_kernel"]["name"]) == ("kernel", "east")
    program.do("release")
    client.until("gpu_kernel", id=dispatch["id"])
    client.detach()
    program.finish()


def test_old_queues_are_timed_on_request(rocm: Rocm, attach: Attach) -> None:
    program = rocm.hsa()
    program.do("run", 8)  # So the firmware has mapped the queues, without profiling.
    program.do("copy", 100)
    client = attach(program.pid, "gpu:calls=none,old_queues")
    truth, [kernel] = timed_hang(program, client, 0)
    assert abs(kernel["duration_ns"] - truth["duration"]) < truth["duration"] / 20
    end_ns = kernel["time_ns"] + kernel["duration_ns"]
    assert truth["launched"] - CLOCK_SLACK_NS < kernel["time_ns"]
    assert truth["released"] - CLOCK_SLACK_NS < end_ns < truth["done"] + CLOCK_SLACK_NS
    # A signal that kernels share holds only the last one's times.
    assert [each["time_ns"] for each in timed_hang(program, client, 2)[1]] == [None] * 3
    program.do("copy", 100)
    assert client.until("gpu_copy")["duration_ns"] is not None

    # Leaving needs nothing of the GPU.
    program.do("hang", 1)
    client.detach()
    program.do("release")
    program.do("run", 8)
    program.finish()


def test_serialised_callbacks(rocm: Rocm, attach: Attach, workspace: Workspace) -> None:
    program = rocm.hsa()
    client = attach(program.pid, f"{workspace.library('gpu/follows')}:serialise")
    program.do("run", 16)
    events = ended(client, 64)
    assert [kind for kind in kinds(events) if kind in ("gpu_dispatch", "gpu_kernel")] == [
        "gpu_dispatch", "gpu_kernel"
    ] * 64
    assert events[-1]["fields"] == {"count": 0}
    spans = rows(events, "gpu_kernel", "time_ns", "duration_ns")
    assert all(duration is not None for _, duration in spans)


def test_hip_with_ranges(cli: Cli, rocm: Rocm, record: Record) -> None:
    program = rocm.hip()
    program.do("start")
    client, second = record(program.pid, "gpu:calls=hip,old_queues")
    program.do("stop")
    workers = program.do("run", 24)
    address = program.do("allocate", 1 << 22)
    program.do("free")
    events, others = client.detach(), second.detach()
    assert "lost" not in kinds(events)

    replayed = [event for event in events if event["replayed"]]
    assert {each["name"] for each in select(replayed, "runtime_init")} == {"hsa", "hip", "roctx"}
    assert len(select(replayed, "gpu_agent", type="gpu")) == program.do("list")["devices"]
    codes = cli.json("inspect", program.pid, "--only=gpu")["gpu"]["code_objects"]
    assert rows(replayed, "gpu_code_load", "address", "size", "uri") == [
        [code["address"], code["size"], code["uri"]] for code in codes
    ]
    for each in program.do("list")["allocations"]:
        assert each in rows(replayed, "gpu_alloc", "address", "size")

    calls, ranges = by_id(events, "gpu_call"), by_id(events, "gpu_range_begin")
    ends, kernels = by_id(events, "gpu_range_end"), by_id(events, "gpu_kernel")
    for worker, name in zip(workers, NAMES):
        dispatches = select(events, "gpu_dispatch", tid=worker["tid"], name=name)
        assert len(dispatches) == 24
        assert rows(dispatches, "gpu_dispatch", "id", "correlation") == rows(
            select(others, "gpu_dispatch", tid=worker["tid"]), "gpu_dispatch", "id", "correlation"
        )
        for each in dispatches:
            assert calls[each["correlation"]]["function"] == "hipModuleLaunchKernel"
            inner = ranges[each["range"]]
            assert inner["name"] == KERNELS[NAMES.index(name)]
            assert ranges[inner["parent"]]["name"] == "batch"
            assert inner["time_ns"] < each["time_ns"] < ends[inner["id"]]["time_ns"]
            kernel = kernels[each["id"]]
            end_ns = kernel["time_ns"] + kernel["duration_ns"]
            assert end_ns < ends[inner["parent"]]["time_ns"] + CLOCK_SLACK_NS

    [made] = select(events, "gpu_alloc", address=address)
    assert calls[made["correlation"]]["function"] == "hipMalloc"
    assert select(events, "gpu_free", id=made["id"])
    assert select(events, "gpu_mark", name="allocated")
    assert select(events, "gpu_range_begin", name="allocating")[0]["id"] in ends
    program.finish()


def test_hip_graphs_and_compiled_kernels(rocm: Rocm, attach: Attach) -> None:
    program = rocm.hip()
    program.do("capture", 2)
    client = attach(program.pid, "gpu:calls=hip,old_queues")
    assert program.do("graph") == 3
    program.do("capture", 3)
    assert program.do("graph") == 7
    program.do("by_pointer")
    events = client.detach()
    calls = {each["correlation"]: each["function"] for each in select(events, "gpu_call")}
    kernels = select(events, "gpu_kernel", name="north")
    assert [calls[each["correlation"]] for each in kernels] == [
        "hipLaunchKernel", *["hipGraphLaunch"] * 2, "hipLaunchKernel", *["hipGraphLaunch"] * 3
    ]
    assert all(each["duration_ns"] is not None for each in kernels)
    assert Counter(calls.values())["__hipPopCallConfiguration"] == 5
    # Only a table catches a call through an old pointer.
    assert ("hipDeviceSynchronize" in calls.values()) == (rocm.version != "5.2")
    program.finish()


@pytest.mark.parametrize("option", ["old_queues", "serialise"])
def test_queues_that_a_profiler_intercepts(
    rocm: Rocm, attach: Attach, workspace: Workspace, option: str
) -> None:
    flags = ["-DINTERCEPT_CREATE=35"] if rocm.version == "5.2" else []
    profiler = workspace.library("gpu/intercepts", *flags)
    program = rocm.hsa(f"HSA_TOOLS_LIB={profiler}", stderr=subprocess.PIPE)
    program.do("run", 8)
    client = attach(program.pid, f"gpu:calls=none,{option}")
    for _ in "old", "new":
        start = len(client.events)
        workers, truth = program.do("run", 16), program.do("list")
        for _ in range(64):
            client.until("gpu_kernel")
        assert_has_objects(alive(client.events), truth)
        kernels = select(client.events[start:], "gpu_kernel", duration_ns=None)
        assert Counter((each["tid"], each["name"]) for each in kernels) == {
            (worker["tid"], name): 16 for worker, name in zip(workers, NAMES)
        }
        program.do("renew_queues")
    client.detach()
    program.do("run", 8)
    program.finish()
    assert int(program.process.read_errors()) == 4 * 48


@pytest.mark.parametrize(
    "runtime, rounds",
    [("hsa", 3), *(pytest.param(each, 200, marks=SOAK_MARKS) for each in ("hsa", "hip"))],
)
def test_attaching_again_and_again(cli: Cli, rocm: Rocm, runtime: str, rounds: int) -> None:
    program = getattr(rocm, runtime)()
    footprint = Footprint(program.pid)
    program.do("start")
    for round in range(rounds):
        tool = ("gpu", "gpu:old_queues,calls=none", "gpu:serialise,calls=none")[round % 3]
        lines = cli.ok("attach", program.pid, f"--tool={tool}", "-d", "20ms", "--json")
        by_id(json_lines(lines), "gpu_dispatch")
    # Each worker has checked the sum of its kernels after every batch.
    assert all(worker["launched"] for worker in program.do("stop"))
    assert footprint.read_only_digests() == footprint.digests
    program.finish()


def test_without_a_runtime(cli: Cli, puppet: Puppet) -> None:
    assert "no GPU runtime" in cli.refusal("trace", puppet.pid, "--gpu")
    assert "calls=all" in cli.refusal("attach", puppet.pid, "--tool=gpu:calls=all")
    assert "replay_end" in cli.ok("trace", puppet.pid, "--gpu", "--wait", "-d", "1ms")
    assert "gpu tool" in cli.refusal("attach", puppet.pid, "--tool=events", "--wait", status=2)
