"""A program with parallel regions, as each compiler builds it for each runtime."""

import os
import subprocess
from pathlib import Path

from support.workspace import Workspace

# Spinning workers would take the CPUs from other tests.
QUIET = os.environ | {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}
BUILDS = "gcc-libgomp", "gcc-libgomp-no-plt", "gcc-libomp", "clang-libomp"


def regions(workspace: Workspace, build: str, *flags: str) -> Path:
    compiler, runtime, *no_plt = build.split("-")
    if no_plt:
        flags += ("-fno-plt",)
    if (compiler, runtime) == ("gcc", "libomp"):
        libomp = subprocess.check_output(["cc", "-print-file-name=libomp.so.5"], text=True)
        flags += ("-Wl,--as-needed", libomp.strip())
    return workspace.program("runtimes/regions", "-fopenmp", *flags, cc=compiler)


def ompt_tool(workspace: Workspace, stamp: int) -> Path:
    """One with an odd stamp also counts barriers, and one with 0 declines."""
    flags = f"-DSTAMP={stamp}"
    return workspace.library("runtimes/ompt_tool", flags, cc="clang", name=f"ompt{stamp}.so")
