"""gdb, with nothing of its user's settings and no network."""

from support.needs import require
from support.process import Argument, Process, Start


def gdb_command(*options: Argument) -> list[str]:
    return [require("gdb"), "-q", "-nx", "-iex", "set debuginfod enabled off", *map(str, options)]


def hold_in_gdb(start: Start, pid: int) -> Process:
    gdb = start(*gdb_command("-readnever", "-p", pid, "-ex", r"echo \nholding\n"))
    while gdb.read_line() != "holding":
        continue
    return gdb
