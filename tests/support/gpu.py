"""Programs on the real ROCr and HIP, above a stand-in for the kernel driver and its GPU."""

import json
import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import Event, living, read_events
from support.process import Argument, Process, Start, after_mount, wait_until
from support.workspace import ROOT, TARGETS, Workspace

ROCM_6 = Path(os.environ.get("LATEATTACH_ROCM", ROOT / "build" / "rocm")) / "lib"
ROCMS = ("5.2", "6.3")
HSA_VERSIONS = {"5.2": "1.5.0", "6.3": "1.14.0"}
KERNELS = ("north", "east", "south", "_Z4westPmm")
NAMES = ("north", "east", "south", "west(unsigned long*, unsigned long)")
GPU_ID = 4711

HOST_NODE = {"cpu_cores_count": 1, "simd_count": 0, "mem_banks_count": 1, "io_links_count": 1}
GPU_NODE = {
    "cpu_cores_count": 0, "simd_count": 32, "mem_banks_count": 1, "io_links_count": 1,
    "caches_count": 1, "max_waves_per_simd": 8, "lds_size_in_kb": 64,
    "wave_front_size": 64, "array_count": 2,
    "simd_arrays_per_engine": 1, "cu_per_simd_array": 4, "simd_per_cu": 4,
    "max_slots_scratch_cu": 32, "gfx_target_version": 90010, "vendor_id": 0x1002,
    "device_id": 0x740F, "location_id": 0x4300, "domain": 0, "drm_render_minor": 128,
    "max_engine_clk_fcompute": 1700, "fw_version": 78, "num_cp_queues": 24,
    "capability": 2 << 12,  # Doorbells that take a packet's index.
}
GPU_MEMORY = 2**30


def write_topology(directory: Path) -> None:
    """What the driver shows under /sys/devices/virtual: a CPU, and one gfx90a on its bus."""

    def write(name: str, content: dict[str, int] | int) -> None:
        path = directory / "kfd/kfd/topology" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pairs = content.items() if isinstance(content, dict) else [(content,)]
        path.write_text("".join(" ".join(map(str, pair)) + "\n" for pair in pairs))

    write("generation_id", 1)
    write("system_properties", {"platform_oem": 0})
    write("nodes/1/caches/0/properties", {"level": 1, "size": 16, "type": 9, "cache_line_size": 64})
    for node, (gpu_id, properties, heap) in enumerate([(0, HOST_NODE, 0), (GPU_ID, GPU_NODE, 2)]):
        write(f"nodes/{node}/gpu_id", gpu_id)
        write(f"nodes/{node}/properties", properties)
        bank = {"heap_type": heap, "size_in_bytes": GPU_MEMORY, "width": 64, "mem_clk_max": 1600}
        write(f"nodes/{node}/mem_banks/0/properties", bank)
        link = {"type": 2, "node_from": node, "node_to": 1 - node, "weight": 20, "flags": 1}
        write(f"nodes/{node}/io_links/0/properties", link)


@cache
def machine(workspace: Workspace) -> tuple[list[str], Path, Path]:
    """A command prefix that mounts the topology, the library to preload, and a code object."""
    directory = workspace.scratch()
    write_topology(directory)
    parts = (str(TARGETS / f"gpu/driver/{part}.c") for part in ("events", "queues"))
    driver = workspace.library("gpu/driver/devices", *parts, name="driver.so")
    code = directory / "kernels.hsaco"
    target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O2"]
    subprocess.run(["clang", *target, "-o", code, TARGETS / "gpu/kernels.cl"], check=True)
    return after_mount("--bind", directory, "/sys/devices/virtual"), driver, code


class Rocm:
    """One release of the runtimes. Skips the test if it is not there."""

    def __init__(self, workspace: Workspace, start: Start, version: str) -> None:
        self.workspace, self.start, self.version = workspace, start, version
        self.flags: tuple[str, ...] = ()
        self.include = Path("/usr/include")
        if version != "5.2":
            self.include = ROCM_6.parent / "include"
            if not ROCM_6.is_dir():
                pytest.skip(f"no ROCm 6 in {ROCM_6.parent}; ./dev test fetches it with micromamba")
            self.flags = (f"-L{ROCM_6}", f"-Wl,-rpath,{ROCM_6}")

    def hsa(self, *environment: str, **options: Any) -> "GpuProgram":
        program = self.workspace.program("gpu/uses_hsa", *self.flags, "-l:libhsa-runtime64.so.1")
        return self.run(program, *environment, **options)

    def hip(self, **options: Any) -> "GpuProgram":
        roctx = ROCM_6 / "libroctx64.so.4"
        if self.version == "5.2":
            roctx = self.workspace.library("gpu/roctx", name=roctx.name)
        elif not roctx.exists():
            pytest.skip(f"no {roctx}; ./dev test fetches it with micromamba")
        hip = f"-l:libamdhip64.so.{self.version[0]}"
        program = self.workspace.program("gpu/uses_hip", *self.flags, hip, str(roctx))
        # The host cannot reach the stand-in's own memory.
        return self.run(program, "ROC_ENABLE_LARGE_BAR=0", **options)

    def run(
        self,
        program: Path,
        *environment: str,
        initialised: bool = True,
        launcher: Sequence[str] = (),
        stderr: int | None = None,
    ) -> "GpuProgram":
        mount, driver, code = machine(self.workspace)
        command = *mount, *launcher, "env", f"LD_PRELOAD={driver}", *environment, program, code
        running = GpuProgram(self.start(*command, stderr=stderr))
        if initialised:
            running.do("init")
        return running


class GpuProgram:
    """See tests/targets/gpu/workers.h."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.pid = self.process.pid
        assert self.process.read_line() == '"ready"'

    def do(self, command: str, argument: int = 0) -> Any:
        return json.loads(self.process.ask(f"{command} {argument}", timeout_s=40))

    def finish(self) -> None:
        self.process.end_input()
        assert self.process.wait() == 0


NewProgram = Callable[..., GpuProgram]


def alive(events: list[Event]) -> list[Event]:
    """As living(). The tool does not pass on the libraries that hold the runtimes."""
    return living([event for event in events if not event["event"].startswith("runtime_")])


class Recording:
    """A client that writes to a file, so that it loses nothing while the test does other things."""

    def __init__(self, cli: Cli, start: Start, pid: int, tool: Argument, file: Path) -> None:
        self.file = file
        self.process = start(*cli.command("attach", pid, f"--tool={tool}", "--exact", "-o", file))
        self.until("replay_end")

    def until(self, kind: str) -> None:
        def has_come() -> bool:
            assert self.process.popen.poll() is None
            return self.file.exists() and f'"{kind}"' in self.file.read_text()

        wait_until(has_come, f"{kind} is recorded")

    def detach(self) -> list[Event]:
        self.process.popen.send_signal(signal.SIGINT)
        assert self.process.wait() == 0
        return read_events(self.file)
