"""A GPU's state by reading alone, against what the program says of itself."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from support.cli import Cli
from support.gpu import GPU_MEMORY, HSA_VERSIONS, NAMES, Rocm, write_topology
from support.needs import require_success
from support.process import Start, after_mount, wait_until
from support.workspace import Workspace


def states(cli: Cli, pid: int) -> dict[str, str]:
    listed = cli.json("inspect", pid, "--only=runtimes")["runtimes"]
    return {runtime["name"]: runtime["state"] for runtime in listed}


def test_a_hang_is_explained(cli: Cli, rocm: Rocm) -> None:
    program = rocm.hsa()
    program.do("run", 72)
    program.do("load", 1)
    program.do("hang", 2)
    truth = program.do("list")
    picture = cli.json("inspect", program.pid)
    gpu = picture["gpu"]

    assert gpu["agents"] == [
        {"node": 1, "name": "gfx90a", "device": "0000:43:00.0", "compute_units": 8,
         "memory_bytes": GPU_MEMORY}
    ]
    codes = gpu["code_objects"]
    assert [[code["address"], code["size"]] for code in codes] == truth["code_objects"]
    assert [code["uri"].split(":")[0] for code in codes] == ["file", "memory"]
    assert {each["name"] for each in codes[0]["kernels"]} == set(NAMES)
    assert {each["name"]: each["address"] for each in codes[1]["kernels"]} == dict(
        zip(NAMES, truth["kernels"])
    )

    queues = {queue["handle"]: queue for queue in gpu["queues"]}
    idle, hung, shared = (queues.pop(handle) for handle, _ in truth["queues"])
    assert [(q["read_index"], q["write_index"], q["next"]) for q in (idle, hung, shared)] == [
        (72, 72, None), (72, 75, "kernel"), (144, 144, None)
    ]
    assert hung["oldest_kernel"] == {"name": "east", "address": truth["kernels"][1], "packet": 72}
    assert idle["oldest_kernel"] is None and (hung["node"], hung["size"]) == (1, 64)
    # The rest are the runtime's own, each of which has a thread in the stand-in.
    threads = picture["threads"]
    assert len(gpu["queues"]) == sum(thread["name"] == "firmware" for thread in threads)
    assert {t["role"] for t in threads[1:] if t["name"] != "firmware"} == {"gpu"}
    allocations = {each["address"]: (each["size"], each["node"]) for each in gpu["allocations"]}
    for at, (address, size) in enumerate(truth["allocations"]):
        assert allocations[address] == (size, 1 if at else 0)
    assert not picture["incomplete"]

    text = cli.ok("inspect", program.pid, "--only=gpu")
    row = next(line for line in text.splitlines() if hung["handle"] in line)
    assert row.split()[1:] == ["1", "64", "72", "75", "kernel", "east"]
    program.do("release")
    program.do("free")
    left = cli.json("inspect", program.pid, "--only=gpu")["gpu"]["allocations"]
    assert allocations.keys() - {each["address"] for each in left} == {truth["allocations"][-1][0]}
    program.finish()


def test_which_gpu_a_queue_is_on(root: None, cli: Cli, rocm: Rocm, tmp_path: Path) -> None:
    """The second GPU comes after the runtime has started, since the stand-in drives only one."""
    program = rocm.hsa()
    write_topology(tmp_path)
    nodes = tmp_path / "kfd/kfd/topology/nodes"
    shutil.copytree(nodes / "1", nodes / "2")
    mount = ["mount", "--bind", str(tmp_path), "/sys/devices/virtual"]
    subprocess.run(["nsenter", "--mount", f"--target={program.pid}", *mount], check=True)
    gpu = cli.json("inspect", program.pid, "--only=gpu")["gpu"]
    assert [agent["node"] for agent in gpu["agents"]] == [1, 2]
    assert {queue["node"] for queue in gpu["queues"]} == {1}


def test_the_state_of_rocr(cli: Cli, rocm: Rocm) -> None:
    program = rocm.hsa(initialised=False)
    [runtime] = cli.json("inspect", program.pid, "--only=runtimes")["runtimes"]
    assert (runtime["version"], runtime["state"]) == (HSA_VERSIONS[rocm.version], "loaded")
    program.do("init")
    assert states(cli, program.pid) == {"hsa": "initialised"}
    program.do("shut_down")
    assert states(cli, program.pid) == {"hsa": "loaded"}
    gpu = cli.json("inspect", program.pid, "--only=gpu")["gpu"]
    assert gpu["queues"] == gpu["code_objects"] == gpu["allocations"] == []


def test_the_state_of_hip(cli: Cli, rocm: Rocm) -> None:
    program = rocm.hip(initialised=False)
    assert states(cli, program.pid) == {"hip": "loaded", "roctx": "initialised", "hsa": "loaded"}
    program.do("init")
    picture = cli.json("inspect", program.pid, "--only=runtimes,gpu")
    assert {runtime["state"] for runtime in picture["runtimes"]} == {"initialised"}
    assert picture["runtimes"][0]["version"].startswith(f"{rocm.version}.")
    kernels = [{k["name"] for k in code["kernels"]} for code in picture["gpu"]["code_objects"]]
    assert set(NAMES) in kernels


FDINFO = """pos:\t0
drm-driver:\tamdgpu
drm-client-id:\t17
drm-pdev:\t0000:43:00.0
drm-memory-vram:\t2048 KiB
drm-resident-gtt:\t3 MiB
drm-engine-compute:\t123456789 ns
drm-engine-capacity-compute:\t4
drm-total-cycles-rcs:\t900
drm-shared-vram:\tmany
"""


def test_use_by_the_drivers_account(
    cli: Cli, start: Start, namespaces: None, workspace: Workspace
) -> None:
    """No driver is at hand, so the files that it would write are mounted over the kernel's."""
    devices, files = workspace.scratch(), workspace.scratch()
    (devices / "dri").mkdir()
    for fd in 3, 4, 5:
        (files / str(fd)).write_text(FDINFO if fd < 5 else FDINFO.replace("17", "18"))
    script = "exec 3>/dev/dri/renderD128 4>&3 5>/dev/other; exec sleep 60"
    target = start(*after_mount("--bind", devices, "/dev"), "sh", "-c", script)
    wait_until(lambda: os.readlink(f"/proc/{target.pid}/exe").endswith("sleep"), "it sleeps")
    mounted = after_mount("--bind", files, Path(f"/proc/{target.pid}/task/{target.pid}/fdinfo"))
    require_success("a kernel that allows a mount over fdinfo", *mounted, "true")

    usage: Any = cli.within(*mounted).json("inspect", target.pid, "--only=gpu")["gpu"]["usage"]
    assert {(row["driver"], row["device"], row["client"]) for row in usage} == {
        ("amdgpu", "0000:43:00.0", 17)
    }
    assert [(row["of"], row["measure"], row["value"], row["unit"]) for row in usage] == [
        ("vram", "memory", 2 << 20, "bytes"),
        ("gtt", "resident", 3 << 20, "bytes"),
        ("compute", "busy", 123456789, "ns"),
        ("compute", "capacity", 4, "engines"),
        ("rcs", "elapsed", 900, "cycles"),
        ("vram", "shared", None, "bytes"),
    ]
