"""A private install of the build under test, and the test programs compiled beside it."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LATEATTACH_BUILD", ROOT / "build"))
TARGETS = ROOT / "tests" / "targets"


class Workspace:
    """Everything in it is readable by all, so that tests can also run as an ordinary user."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.prefix = directory / "prefix"
        self.lateattach = self.prefix / "bin" / "lateattach"
        directory.chmod(0o755)
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", self.prefix],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def program(self, source: str, *flags: str, cc: str = "cc", name: str = "") -> Path:
        """Compiles tests/targets/SOURCE.c, once for each set of flags."""
        key = hashlib.sha1(repr((source, flags, cc)).encode()).hexdigest()[:8]
        output = self.directory / key / (name or Path(source).name)
        if not output.exists():
            output.parent.mkdir(exist_ok=True)
            common = ["-O2", "-g", "-D_GNU_SOURCE", f"-I{TARGETS}", f"-I{self.prefix}/include"]
            subprocess.run(
                [cc, *common, "-o", output, TARGETS / f"{source}.c", *flags], check=True
            )
        return output

    def library(self, source: str, *flags: str, cc: str = "cc", name: str = "") -> Path:
        """As program(), for a shared library or a tool."""
        name = name or f"{Path(source).name}.so"
        return self.program(source, "-shared", "-fPIC", *flags, cc=cc, name=name)

    def scratch(self) -> Path:
        """A new directory, in which any user may write."""
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        directory.chmod(0o777)
        return directory
