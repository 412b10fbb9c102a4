"""A program whose calls into a library show which wrappers they passed."""

from pathlib import Path

from support.glibc import Glibc
from support.process import Argument, Start, ready
from support.puppet import unwinder
from support.workspace import TARGETS


def callee(glibc: Glibc) -> Path:
    versions = f"-Wl,--version-script={TARGETS}/wrap/callee.map"
    return glibc.library("wrap/callee", versions, "-ldl", "-Wno-psabi")


def caller_program(glibc: Glibc, *flags: str) -> Path:
    libraries = str(callee(glibc)), "-pthread", "-ldl", "-Wl,--no-as-needed", unwinder(glibc)
    return glibc.program("wrap/caller", "-Wno-psabi", *flags, *libraries)


def plugin(glibc: Glibc, *flags: str, name: str = "plugin.so") -> Path:
    return glibc.library("wrap/plugin", *flags, str(callee(glibc)), "-ldl", name=name)


def wrapper(glibc: Glibc, digit: int = 1, options: str = "") -> str:
    library = glibc.library("wrap/wraps", f"-DDIGIT={digit}", name=f"wraps{digit}.so")
    return f"{library}:{options}" if options else str(library)


def hooks(glibc: Glibc, options: str = "") -> str:
    library = glibc.library("wrap/hooks")
    return f"{library}:{options}" if options else str(library)


def binds(glibc: Glibc, options: str, digit: int = 6) -> str:
    return f"{glibc.library('wrap/binds', f'-DDIGIT={digit}', name=f'binds{digit}.so')}:{options}"


class Caller:
    def __init__(
        self, start: Start, glibc: Glibc, *flags: str, launcher: tuple[Argument, ...] = ()
    ) -> None:
        self.process = ready(start(*launcher, caller_program(glibc, *flags)))
        self.pid = self.process.pid

    def __call__(self, *words: Argument) -> int:
        return int(self.process.ask(" ".join(map(str, words))))
