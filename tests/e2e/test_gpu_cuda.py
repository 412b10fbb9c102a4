"""The gpu tool on CUDA. On a machine with an NVIDIA GPU: ./dev test tests/e2e/test_gpu_cuda.py

Each test that takes `cuda` runs on such a GPU, and on a stand-in for libcuda and libcupti. The real
libcupti can do no more than fail without a driver.
"""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, Client, kinds, logs, select
from support.gpu import NAMES, GpuProgram, NewProgram, alive
from support.modes import SOAK
from support.process import Argument, Process, Start, ready
from support.workspace import BUILD, Workspace

INCLUDES = [Path(line) for line in (BUILD / "cupti-includes").read_text().splitlines()]
FLAGS = [f"-isystem{directory}" for directory in INCLUDES]
CLOCK_SLACK_NS = 2_000_000


def in_toolkit(name: str) -> Path:
    if not INCLUDES:
        pytest.skip("CUDA was left out of this build; ./dev test fetches CUPTI with micromamba")
    found = [file for include in INCLUDES for file in sorted(include.parent.glob(f"lib*/{name}"))]
    if not found:
        pytest.skip(f"there is no {name} beside {INCLUDES[0]}")
    return found[0].resolve()


def stand_in(workspace: Workspace, *flags: str) -> Path:
    if not INCLUDES:
        pytest.skip("CUDA was left out of this build; ./dev test fetches CUPTI with micromamba")
    return workspace.library("gpu/cuda_stand_in", *FLAGS, *flags, name="libcuda.so.1")


@pytest.fixture(params=["gpu", "stand-in"])
def cuda(request: pytest.FixtureRequest, workspace: Workspace, start: Start) -> NewProgram:
    if request.param == "stand-in":
        cupti = stand_in(workspace)
        driver = str(cupti)
    elif Path("/dev/nvidiactl").exists():
        cupti, driver = in_toolkit("libcupti.so"), "-l:libcuda.so.1"
    else:
        pytest.skip("needs an NVIDIA GPU, and there is no /dev/nvidiactl")
    program = workspace.program("gpu/uses_cuda", *FLAGS, driver, "-ldl", "-pthread")
    return lambda: GpuProgram(start("env", f"LD_LIBRARY_PATH={cupti.parent}", program, cupti))


def read_until(client: Client, kind: str, count: int) -> None:
    while len(select(client.events, kind)) < count:
        client.until(kind)


def test_a_late_attach_with_two_tools(
    cuda: NewProgram, attach: Attach, workspace: Workspace
) -> None:
    program = cuda()
    program.do("init")
    program.do("run", 8)
    first = attach(program.pid, "gpu:stacks")
    second = attach(program.pid, workspace.library("gpu/follows"))
    workers = program.do("run", 32)
    truth = program.do("list")
    read_until(first, "gpu_kernel", 128)
    read_until(first, "gpu_copy", 16)
    read_until(second, "gpu_retire", 128)
    followed, events = second.detach(), first.detach()

    assert select(events, "replay_end")[0]["gpu"]["cuda"] == {
        "agents": "complete",
        "queues": "complete",
        "code_objects": "unavailable",
        "allocations": "unavailable",
    }
    agent = select(alive(events), "gpu_agent", replayed=True)[0]
    queues = {each["id"] for each in select(events, "gpu_queue_create", replayed=True)}
    assert agent["name"] == truth["device"]
    for stream in events, followed:
        for kind in "gpu_dispatch", "gpu_kernel":
            assert Counter((each["tid"], each["name"]) for each in select(stream, kind)) == {
                (worker["tid"], name): 32 for worker, name in zip(workers, NAMES)
            }
    calls = {each["correlation"]: each for each in select(events, "gpu_call")}
    kernels = select(events, "gpu_kernel", agent=agent["id"])
    assert len({each["correlation"] for each in kernels}) == 128
    assert len({each["queue"] for each in kernels} & queues) == 4
    for kernel in kernels:
        call = calls[kernel["correlation"]]
        assert call["function"].startswith("cuLaunchKernel") and call["tid"] == kernel["tid"]
        assert call["time_ns"] - CLOCK_SLACK_NS <= kernel["time_ns"] and kernel["duration_ns"] > 0
        assert kernel["time_ns"] + kernel["duration_ns"] <= truth["now_ns"] + CLOCK_SLACK_NS
    for dispatch in select(events, "gpu_dispatch", grid_x=1, group_x=1):
        assert dispatch["seq"] < calls.pop(dispatch["correlation"])["seq"]
    assert not [each for each in calls.values() if each["function"].startswith("cuLaunch")]
    assert select(events, "gpu_stack", correlation=kernels[0]["correlation"])[0]["frames"]
    copies = select(events, "gpu_copy", bytes=8, to=None)
    assert [(each["from"], calls[each["correlation"]]["function"]) for each in copies] == [
        (agent["id"], "cuMemcpyDtoHAsync_v2")
    ] * 16
    program.finish()


def test_a_driver_that_starts_after_us(cuda: NewProgram, attach: Attach) -> None:
    program = cuda()
    client = attach(program.pid, "gpu:calls=none")
    program.do("init")
    program.do("run", 8)
    truth = program.do("list")
    read_until(client, "gpu_kernel", 32)
    births = alive(client.events)
    assert not select(client.events, "runtime_init")[0]["replayed"]
    agent = select(births, "gpu_agent", name=truth["device"])[0]["id"]
    allocations = select(births, "gpu_alloc", size=8, agent=agent)
    assert [each["address"] for each in allocations] == truth["allocations"]
    assert select(births, "gpu_code_load", agent=agent)
    used = {each["queue"] for each in select(client.events, "gpu_kernel")}
    program.do("release")
    events = client.detach()
    assert {each["id"] for each in select(events, "gpu_queue_destroy")} == used and len(used) == 4
    assert [each["address"] for each in select(events, "gpu_free")] == truth["allocations"]
    program.finish()


@pytest.mark.soak
def test_attaching_again_and_again(cli: Cli, cuda: NewProgram) -> None:
    program = cuda()
    program.do("init")
    program.do("start")
    command = "attach", program.pid, "--tool=gpu", "-d", "50ms"
    assert sum(cli.ok(*command).count("gpu_kernel") for _ in range(200 if SOAK else 4))
    program.do("stop")
    assert program.do("subscribe") == 0
    program.finish()


def test_another_profiler_holds_cupti(cli: Cli, cuda: NewProgram) -> None:
    program = cuda()
    program.do("init")
    assert program.do("subscribe") == 0
    assert "another profiler or debugger holds CUPTI" in cli.refusal("trace", program.pid, "--gpu")
    program.do("run", 8)
    program.finish()


def test_kernels_one_at_a_time(cuda: NewProgram, attach: Attach, workspace: Workspace) -> None:
    program = cuda()
    program.do("init")
    client = attach(program.pid, f"{workspace.library('gpu/follows')}:serialise")
    program.do("run", 16)
    events = client.detach()
    work = [kind for kind in kinds(events) if kind in ("gpu_dispatch", "gpu_kernel")]
    assert work == ["gpu_dispatch", "gpu_kernel"] * 64 and not logs(events)
    assert select(events, "record", name="overlaps")[0]["fields"] == {"count": 0}
    program.finish()


@pytest.mark.parametrize("ending", ["detach", "exit"])
def test_a_running_kernel_hides_no_other(cuda: NewProgram, attach: Attach, ending: str) -> None:
    program = cuda()
    program.do("init")
    program.do("run", 8)
    client, brief = attach(program.pid, "gpu:calls=none"), attach(program.pid, "gpu:calls=none")
    program.do("hold")
    client.until("gpu_dispatch", name="waits")
    program.do("run", 8)
    told = brief.detach()
    untold = len(select(told, "gpu_dispatch")) - len(select(told, "gpu_kernel"))
    assert logs(told) == [f"cuda has yet to tell the end of {untold} kernels"]
    if ending == "detach":
        client.detach()
        program.do("open")
    program.finish()
    if ending == "exit":
        client.rest()
    kernels = select(client.events, "gpu_kernel")
    assert Counter(each["name"] for each in kernels) == dict.fromkeys(NAMES, 8)
    assert all(each["duration_ns"] for each in kernels)


@pytest.mark.parametrize("capture", ["before we came", "afterwards"])
def test_launches_that_run_nothing(cuda: NewProgram, attach: Attach, capture: str) -> None:
    program = cuda()
    program.do("init")
    if capture == "before we came":
        program.do("capture")
    client = attach(program.pid, "gpu")
    if capture == "afterwards":
        program.do("capture")
    program.do("graph", 3)
    read_until(client, "gpu_kernel", 3)
    program.do("refused")
    events = client.detach()
    calls = {each["correlation"]: each["function"] for each in select(events, "gpu_call")}
    assert [calls[each["correlation"]] for each in select(events, "gpu_kernel")] == [
        "cuGraphLaunch"
    ] * 3
    captured, refused = select(events, "gpu_call", function="cuLaunchKernel")
    mistaken = [captured, refused] if capture == "before we came" else [refused]
    ran = {each["id"] for each in select(events, "gpu_kernel")}
    others = [each for each in select(events, "gpu_dispatch") if each["id"] not in ran]
    assert {each["correlation"] for each in others} <= {each["correlation"] for each in mistaken}
    assert refused["result"] == 1 and not logs(events)
    program.finish()


def with_library(start: Start, workspace: Workspace, library: Path, *prefix: Argument) -> Process:
    process = ready(start(*prefix, workspace.program("runtimes/driver", "-ldl", "-pthread")))
    process.ask(f"open {library}")
    return process


def refusal(cli: Cli, process: Process) -> str:
    message = cli.refusal("trace", process.pid, "--gpu")
    assert cli.refusal("trace", process.pid, "--gpu") == message
    process.end_input()
    assert process.wait() == 0
    return message


def finding_cupti(*more: Path) -> tuple[str, str]:
    directories = *more, in_toolkit("libcupti.so").parent
    return "env", f"LD_LIBRARY_PATH={':'.join(map(str, directories))}"


def test_without_a_driver(cli: Cli, start: Start, workspace: Workspace, shared_tmp: Path) -> None:
    """The toolkit's libcuda has every function, and nothing behind them."""
    stub = Path(shutil.copy(in_toolkit("stubs/libcuda.so"), shared_tmp / "libcuda.so.1"))
    process = with_library(start, workspace, stub, *finding_cupti(shared_tmp))
    assert "a stub, and not NVIDIA's driver" in refusal(cli, process)


def test_the_real_cupti_cannot_use_the_driver(cli: Cli, start: Start, workspace: Workspace) -> None:
    prefix = finding_cupti()
    header = (INCLUDES[0] / "cupti_version.h").read_text()
    if re.search(r"define CUPTI_API_VERSION 130[1-9]", header):
        pytest.skip("needs CUPTI 13.0 or older; 13.2 crashes on a driver that is not NVIDIA's")
    process = with_library(start, workspace, stand_in(workspace, "-DDRIVER_ALONE"), *prefix)
    assert "cuptiSubscribe failed with CUPTI_ERROR_" in refusal(cli, process)


def test_no_libcupti_fits_the_driver(cli: Cli, start: Start, workspace: Workspace) -> None:
    prefix = *finding_cupti(), "STAND_IN_DRIVER_VERSION=10020"
    driver = stand_in(workspace, "-DDRIVER_ALONE")
    assert "finds no libcupti" in refusal(cli, with_library(start, workspace, driver, *prefix))
    process = with_library(start, workspace, driver, *prefix)
    toolkit = in_toolkit("libcupti.so").parent
    process.ask(f"open {next(toolkit.glob('libcupti.so.1[23]'))}")
    assert "too new for NVIDIA's driver" in refusal(cli, process)


@pytest.mark.parametrize("version", [17, 130300])
def test_an_unknown_cupti(cli: Cli, start: Start, workspace: Workspace, version: int) -> None:
    prefix = "env", f"STAND_IN_CUPTI_VERSION={version}"
    process = with_library(start, workspace, stand_in(workspace), *prefix)
    assert "cannot be verified" in refusal(cli, process)


@pytest.mark.skipif(bool(INCLUDES), reason="it is for a build with -DLATEATTACH_CUPTI=OFF")
def test_a_build_without_cupti(cli: Cli, start: Start, workspace: Workspace) -> None:
    library = workspace.library("gpu/roctx", "-DroctxRangePushA=cuInit", name="libcuda.so.1")
    assert "CUDA was left out" in refusal(cli, with_library(start, workspace, library))
