"""A puppet in a rootless container: a root of its own that holds one glibc and nothing of ours,
with its own mount, PID and user namespaces."""

import shutil
import subprocess
from pathlib import Path

from support.glibc import LOADER, PARTS, Glibc
from support.needs import require_success
from support.process import UNPRIVILEGED, Start, as_user, ready
from support.procfs import first_child, tids_of
from support.puppet import plugin

UNSHARE = ("unshare", "--user", "--map-root-user", "--mount", "--pid", "--kill-child")


def make_root(glibc: Glibc) -> Path:
    root = glibc.workspace.scratch()
    for directory in "proc", "app", "lib64", "lib":
        (root / directory).mkdir()
    (root / "lib" / "x86_64-linux-gnu").symlink_to("/lib64")  # Where Debian's loader looks.
    for part in PARTS:
        shutil.copy(glibc.loader.resolve().with_name(part), root / "lib64")
    flags = "-Wl,--no-as-needed", "-pthread", "-ldl", f"-Wl,--dynamic-linker=/lib64/{LOADER}"
    programs = [glibc.program("attach/puppet", *flags), plugin(glibc)]
    copies = [shutil.copy(program, root / "app") for program in programs]
    if glibc.stripped:
        subprocess.run(["strip", *copies], check=True)
    return root


class Container:
    PROGRAM, PLUGIN = "/app/puppet", "/app/plugin.so"

    def __init__(self, start: Start, glibc: Glibc) -> None:
        owner = as_user(UNPRIVILEGED)
        probe = *owner, *UNSHARE, "--mount-proc", "true"
        require_success("user namespaces for ordinary users", *probe)
        self.root = make_root(glibc)
        enter = glibc.workspace.program("container/enter")
        self.process = ready(start(*owner, *UNSHARE, enter, self.root, self.PROGRAM))
        self.pid = first_child(self.process.pid)
        self.ask = self.process.ask

    def tids(self) -> set[int]:
        """As we see them."""
        return tids_of(self.pid)

    def start_thread(self) -> int:
        before = self.tids()
        self.ask("start")
        (tid,) = self.tids() - before
        return tid
