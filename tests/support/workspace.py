"""A private install of the build under test, and the test programs compiled beside it."""

import fcntl
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from support.needs import require

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LATEATTACH_BUILD", ROOT / "build"))
TARGETS = ROOT / "tests" / "targets"
# Names a directory for compiled programs that several runs share, at once or in turn.
PROGRAMS = "LATEATTACH_PROGRAMS"


def is_sanitized() -> bool:
    return "LATEATTACH_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


@cache
def headers_digest() -> str:
    headers = sorted([*TARGETS.rglob("*.h"), *ROOT.glob("*/include/lateattach/*.h")])
    return hashlib.sha1(b"".join(header.read_bytes() for header in headers)).hexdigest()


def sources_among(flags: Iterable[str]) -> list[bytes]:
    """The text of the sources and scripts that flags name, alone or after an equals sign."""
    paths = (Path(str(flag).rpartition("=")[2]) for flag in flags)
    return [path.read_bytes() for path in paths if is_source(path)]


def is_source(path: Path) -> bool:
    return path.suffix in (".c", ".cc", ".S", ".h", ".map", ".ld") and path.is_file()


class Workspace:
    """Everything in it is readable by all, so that tests can also run as an ordinary user."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.programs = Path(os.environ.get(PROGRAMS, directory))
        self.prefix = directory / "prefix"
        self.lateattach = self.prefix / "bin" / "lateattach"
        directory.chmod(0o755)
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", self.prefix],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def program(self, source: str, *flags: str, cc: str = "", name: str = "") -> Path:
        """Compiles tests/targets/SOURCE, or SOURCE.c, once for each set of flags and sources.
        It may be C, C++, Rust or Go. The test is skipped if there is no such compiler."""
        file = TARGETS / (source if Path(source).suffix else f"{source}.c")
        inputs = file, file.read_bytes(), headers_digest(), flags, sources_among(flags), cc
        key = hashlib.sha1(repr(inputs).encode()).hexdigest()[:8]
        with self.shared(key) as directory:
            output = directory / (name or file.stem)
            if not output.exists():
                directory.mkdir(exist_ok=True)
                subprocess.run(self._compiler(file, cc, flags, output), check=True)
        return output

    def _compiler(self, file: Path, cc: str, flags: Sequence[str], output: Path) -> list[str]:
        files = ["-o", str(output), str(file)]
        if file.suffix == ".go":  # Its flags are settings such as CGO_ENABLED=1, and options.
            settings = [flag for flag in flags if not flag.startswith("-")]
            options = [flag for flag in flags if flag.startswith("-")]
            usual = f"GOCACHE={self.programs}/go", "GO111MODULE=off", "CGO_ENABLED=0"
            return ["env", *usual, *settings, require("go"), "build", *options, *files]
        if file.suffix == ".rs":
            return [require("rustc"), "-g", *files, *flags]
        includes = f"-I{TARGETS}", f"-I{self.prefix}/include"
        compiler = require(cc or ("c++" if file.suffix == ".cc" else "cc"))
        return [compiler, "-O2", "-g", "-D_GNU_SOURCE", *includes, *files, *flags]

    def installed(self, name: str) -> Path:
        (path,) = self.prefix.rglob(name)
        return path

    def linking(self) -> list[str]:
        """The flags that link a program to the installed liblateattach."""
        library = self.installed("liblateattach.so")
        sanitizers = ["-fsanitize=address,undefined"] * is_sanitized()
        return [str(library), f"-Wl,-rpath,{library.parent}", *sanitizers]

    @contextmanager
    def shared(self, name: str) -> Iterator[Path]:
        """A path among the compiled programs, which no other run touches meanwhile."""
        with open(self.programs / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield self.programs / name

    def library(self, source: str, *flags: str, cc: str = "", name: str = "") -> Path:
        """As program(), for a shared library or a tool."""
        name = name or f"{Path(source).stem}.so"
        return self.program(source, "-shared", "-fPIC", *flags, cc=cc, name=name)

    def scratch(self) -> Path:
        """A new directory, in which any user may write."""
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        directory.chmod(0o777)
        return directory


def line_of(source: str, words: str) -> int:
    lines = (TARGETS / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if words in line)
    return number
