"""Commands that `run` starts."""

from pathlib import Path

from support.glibc import Glibc


def announcer(glibc: Glibc, name: str, *flags: str) -> Path:
    file = f"lib{name}.so"
    flags = f'-DNAME="{name}"', f"-Wl,-soname,{file}", *flags
    return glibc.library("launch/announces", *flags, name=file)


def announcing_program(glibc: Glibc, *flags: str) -> Path:
    """It needs `first`, which asks to be first, and `plain`."""
    needs = announcer(glibc, "plain"), announcer(glibc, "first", "-Wl,-z,initfirst")
    links = [f"-Wl,--no-as-needed,{path},-rpath,{path.parent}" for path in needs]
    return glibc.program("launch/announces", '-DNAME="program"', "-DMAIN", *links, *flags)


def breeder(glibc: Glibc) -> Path:
    return glibc.program("launch/breeds", "-pthread")
