"""Test programs that are built against another glibc, and run on it."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from support.modes import SOAK
from support.workspace import ROOT, Workspace

SYSROOTS = Path(os.environ.get("LATEATTACH_GLIBCS", ROOT / "build" / "glibcs"))
HOST = "host"
STRIPPED = "-stripped"  # After a name: that glibc with no symbols but the dynamic ones.
# The names that `./dev matrix` has chosen.
MATRIX = os.environ.get("LATEATTACH_MATRIX", "").split()
USUAL = [HOST, "2.17", "2.39"] + ["2.28"] * SOAK
VERSIONS = tuple(name + form for name in MATRIX for form in ("", STRIPPED)) or tuple(USUAL)
LOADER = "ld-linux-x86-64.so.2"
PARTS = (LOADER, "libc.so.6", "libpthread.so.0", "libdl.so.2")  # What a threaded program needs.
HOST_LOADER = Path("/lib64", LOADER).resolve()


def find_sysroot(name: str) -> Path | None:
    places = (SYSROOTS / name / inner / "sysroot" for inner in ("", "x86_64-conda-linux-gnu"))
    return next((place for place in places if place.is_dir()), None)


@cache
def release_of(sysroot: Path) -> str:
    """Such as "2.31", from the banner that libc prints when it is run."""
    found = re.search(rb"release version (\d+\.\d+)", (sysroot / "lib64/libc.so.6").read_bytes())
    assert found, f"the libc in {sysroot} does not say what it is"
    return found[1].decode()


def copy_runtime(sysroot: Path, runtime: Path, stripped: bool) -> None:
    runtime.mkdir()
    copies = [shutil.copy(file, runtime) for file in (sysroot / "lib64").glob("*.so.[0-9]")]
    if stripped:
        subprocess.run(["strip", "--remove-section=.gnu_debug*", *copies], check=True)


class Glibc:
    """Compiles as Workspace does. Before 2.34, threads need -pthread and dlopen needs -ldl."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        """Skips the test if that version is not installed."""
        self.workspace = workspace
        self.stripped = name.endswith(STRIPPED)
        self.flags: tuple[str, ...] = ()
        if name == HOST:
            self.version = str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1]
            self.loader = Path("/lib64") / LOADER
            return
        sysroot = find_sysroot(name.removesuffix(STRIPPED))
        if not sysroot:
            pytest.skip(f"no glibc {name} in {SYSROOTS}; see docs/compatibility.md")
        # An ordinary user may be unable to reach the sysroot, so programs run on a copy.
        with workspace.shared(f"glibc-{name}") as runtime:
            if not runtime.exists():
                copy_runtime(sysroot, runtime, self.stripped)
        self.version = release_of(sysroot)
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

    def is_before(self, version: str) -> bool:
        return [*map(int, self.version.split("."))] < [*map(int, version.split("."))]

    @property
    def churn_flags(self) -> tuple[str, ...]:
        """For a library that comes and goes while threads do. If it had thread-local variables,
        Debian's 2.31 would now and then abort by itself (glibc's bug 19329)."""
        return ("-D__thread=",) if self.version == "2.31" else ()

    def program(self, source: str, *flags: str, name: str = "") -> Path:
        """It names this glibc's loader, so it is started like any other program."""
        loader = [f"-Wl,--dynamic-linker={self.loader}"] if self.flags else []
        return self.workspace.program(source, *self.flags, *loader, *flags, name=name)

    def library(self, source: str, *flags: str, name: str = "") -> Path:
        return self.workspace.library(source, *self.flags, *flags, name=name)
