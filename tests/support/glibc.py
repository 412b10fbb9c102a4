"""Test programs that are built against another glibc, and run on it."""

import os
import shutil
from pathlib import Path

import pytest

from support.workspace import ROOT, Workspace

SYSROOTS = Path(os.environ.get("LATEATTACH_GLIBCS", ROOT / "build" / "glibcs"))
HOST = "host"
VERSIONS = (HOST, "2.17", "2.28", "2.39")
LOADER = "ld-linux-x86-64.so.2"
HOST_LOADER = Path("/lib64", LOADER).resolve()


class Glibc:
    """Compiles as Workspace does. Before 2.34, threads need -pthread and dlopen needs -ldl."""

    def __init__(self, workspace: Workspace, version: str) -> None:
        """Skips the test if that version is not installed."""
        self.workspace = workspace
        self.flags: tuple[str, ...] = ()
        if version == HOST:
            self.version = str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1]
            self.loader = Path("/lib64") / LOADER
            return
        sysroot = SYSROOTS / version / "x86_64-conda-linux-gnu" / "sysroot"
        if not sysroot.is_dir():
            pytest.skip(f"no glibc {version} in {SYSROOTS}; ./dev test fetches it with micromamba")
        # An ordinary user may be unable to reach the sysroot, so programs run on a copy.
        runtime = workspace.directory / f"glibc-{version}"
        if not runtime.exists():
            runtime.mkdir()
            for file in (sysroot / "lib64").glob("*.so.[0-9]"):
                shutil.copy(file, runtime)
        self.version = version
        self.loader = runtime / LOADER
        self.flags = (
            f"--sysroot={sysroot}",
            # The compiler's own directories come before the sysroot's, and hold the host's libc.
            f"-B{sysroot}/usr/lib64",
            f"-L{sysroot}/usr/lib64",
            f"-Wl,-rpath-link,{sysroot}/lib64",
            # Unlike RUNPATH, RPATH also serves the libraries that are loaded later.
            f"-Wl,--disable-new-dtags,-rpath,{runtime}",
        )

    def program(self, source: str, *flags: str, name: str = "") -> Path:
        """It names this glibc's loader, so it is started like any other program."""
        loader = [f"-Wl,--dynamic-linker={self.loader}"] if self.flags else []
        return self.workspace.program(source, *self.flags, *loader, *flags, name=name)

    def library(self, source: str, *flags: str, name: str = "") -> Path:
        return self.workspace.library(source, *self.flags, *flags, name=name)
