"""The program that calls functions with probe points or patchable entries."""

from support.glibc import Glibc
from support.process import Process, Start, ready


def runner(start: Start, glibc: Glibc, *flags: str) -> Process:
    return ready(start(glibc.program("probes/runner", *flags, "-rdynamic", "-pthread", "-ldl")))
