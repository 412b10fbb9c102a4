"""A host on which the manual's commands run as they are written, but for their sample values.

It has its own processes, network and /run, so a selection or `--daemon` finds only what we start.
"""

import re
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from support import manual
from support.cgroups import new_cgroup
from support.cli import Cli
from support.cluster import lone_host, slurm_cluster
from support.gpu import ROCMS, Rocm
from support.loading import marker
from support.needs import require
from support.openmp import ompt_tool, regions
from support.process import PROVIDE_TRACEFS, Argument, Process, wait_until
from support.procfs import first_child
from support.rules import rule_text, write_file
from support.workspace import Workspace

MOMENT = "100ms"
STREAMS = r"lateattach (watch|attach|trace|profile|heap|io|locks|subscribe)\b"
ENDS_BY_ITSELF = r" (-d|--|--keep|--persist|--snapshot)( |$)"
DAEMON = r"--daemon|--persist|/run/lateattach|lateattach (list|subscribe|end)\b"
FOLDED = "main;copy;memcpy 3\nmain;grow;malloc 2\n"
OTHER_PROGRAMS = "babeltrace2", "jq", "make", "socat"


def shop(workspace: Workspace, name: str = "shop") -> Path:
    library = workspace.library("manual/libshop", "-Wl,-soname,libshop.so")
    others = "-Wl,--no-as-needed", "-l:libssl.so.3", "-l:libstdc++.so.6"
    flags = str(library), f"-Wl,-rpath,{library.parent}", "-pthread", *others
    return workspace.program("manual/shop", *flags, name=name)


def make_unit(stack: ExitStack) -> Path:
    """A cgroup such as systemd would make for shop.service."""
    unit = new_cgroup(stack) / "shop.service"
    unit.mkdir()
    stack.callback(unit.rmdir)
    return unit


class Scene:
    """`script` is all that will be run, and `page` where it stands."""

    def __init__(self, workspace: Workspace, stack: ExitStack, page: str, script: str) -> None:
        self.workspace = workspace
        self.page = page
        self.directory = self.workspace.scratch()
        for name in OTHER_PROGRAMS:
            if re.search(rf"\b{name} ", script):
                require(name)
        self.unit = make_unit(stack) if "--cgroup" in script else None
        if re.search("--job|--launcher", script):
            self.cluster = stack.enter_context(slurm_cluster(self.workspace))
            self.host = self.cluster.login
        else:
            self.host = lone_host(self.workspace, stack)
        self.host.run("mount", "-t", "tmpfs", "run", "/run")
        (packages,) = self.workspace.prefix.rglob("pkgconfig")
        self.environment: list[Argument] = [
            *("env", "-C", self.directory, "-u", "XDG_RUNTIME_DIR", f"HOME={self.directory}"),
            f"PKG_CONFIG_PATH={packages}",
            *("sh", "-c", 'PATH=$0:$PATH exec "$@"', self.workspace.lateattach.parent),
        ]
        self.cli = Cli(Path("lateattach"), *self.host.prefix, *self.environment)

    def run(self, command: str) -> str:
        """It must succeed."""
        adapted = self.adapt(command)
        print(f"$ {adapted}")
        self.provide_files(command)
        return self.host.run(*self.environment, "bash", "-o", "pipefail", "-c", adapted)

    def adapt(self, command: str) -> str:
        if re.search(DAEMON, command):
            wait_until(lambda: self.daemon and not self.cli.run("list").returncode, "it answers")
        if re.search(r"lateattach (detach 4242|attach 4242$)", command):
            self.keep_a_tool()
        if re.search(r"--name (shop|worker)|--cgroup", command):
            assert self.pid
        if "--tracepoint" in command:
            self.host.run("sh", "-c", PROVIDE_TRACEFS)
        if re.match(STREAMS, command) and not re.search(ENDS_BY_ITSELF, command):
            command += " -d 1s"  # In place of Ctrl-C.
        if command.startswith("lateattachd --socket"):
            asks = f"lateattach list --socket {command.split()[2]}"
            command += f" & until {asks}; do kill -0 $! || exit; done; kill $!; wait $!"
        on_a_gpu = re.search(r"--gpu|--tool gpu|--only gpu", command)
        # What follows \K is the sample.
        samples: dict[str, Callable[[], object]] = {
            r"lateattach \w+ \K\d{4,5}": lambda: self.gpu_pid if on_a_gpu else self.pid,
            r"--thread \K\d+": lambda: self.pid,
            r"\K0x[0-9a-f]{12}": lambda: self.cli.json("print", self.pid, "step")["address"],
            r"(?:subscribe|end) \K7": lambda: self.stream,
            r"(?:-d|--every) \K\d+[sm]\b": lambda: MOMENT,
            r"--name \Kworker": lambda: "shop --yes",
            r"--job \K\d+(?:\.pbs01)?": lambda: self.job,
            r"\Kpdsh -S": lambda: f"srun --jobid={self.job} --overlap --label --ntasks=2",
            r"\Kssh n17": lambda: f"srun --jobid={self.job} --overlap -N1 --ntasks=1 -w n2",
            r"\Kmpirun": lambda: "salloc --quiet --nodes=2 mpirun.openmpi --bind-to none",
            r"\Kn\[01-64\]": lambda: "n[1-2]",
        }
        for pattern, value in samples.items():
            before, sample = pattern.split(r"\K")
            command = re.sub(f"({before}){sample}", lambda match: f"{match[1]}{value()}", command)
        return command

    def pid_here(self, process: Process) -> int:
        status = Path(f"/proc/{first_child(process.pid)}/status").read_text()
        return int(re.findall(r"^NSpid:.*\t(\d+)$", status, re.MULTILINE)[0])

    @cached_property
    def pid(self) -> int:
        process = self.host.start(shop(self.workspace))
        assert process.read_line() == "ready "
        if self.unit:
            (self.unit / "cgroup.procs").write_text(str(first_child(process.pid)))
        return self.pid_here(process)

    @cached_property
    def gpu_pid(self) -> int:
        rocm = Rocm(self.workspace, lambda *words, stderr: self.host.start(*words), ROCMS[0])
        return self.pid_here(rocm.hip().process)

    @cached_property
    def job(self) -> str:
        return self.cluster.job(4, shop(self.workspace, "solver"))

    @cached_property
    def daemon(self) -> Process:
        return self.host.start(*self.environment, "lateattachd", "--rules", self.directory)

    @cached_property
    def stream(self) -> int:
        return int(self.cli.json("attach", self.pid, "--tool=events", "--persist")["id"])

    def keep_a_tool(self) -> None:
        if not self.cli.json("inspect", self.pid, "--only=tools")["tools"]:
            self.cli.ok("attach", self.pid, "--tool=events", "--keep")

    def provide_files(self, command: str) -> None:
        """Those that the command reads, and that no earlier one has written."""
        words = shlex.split(command.replace("nodes.txt'", "' nodes.txt"))
        for before, word in zip(["", *words], words):
            name = word.removeprefix("./").removeprefix("~/")
            if before != "-o" and (maker := self.maker_of(name)):
                if not any(self.directory.glob(name)):
                    for each in {name.replace("*", digit) for digit in "12"}:
                        maker(self.directory / each)

    def maker_of(self, name: str) -> Callable[[Path], object] | None:
        workspace = self.workspace
        makers: dict[str, Callable[[Path], object]] = {
            r"\w+\.c": lambda file: file.write_text(manual.whole_programs(self.page)[0]),
            r"\w+_ompt\.so": lambda file: file.symlink_to(ompt_tool(workspace, len(name))),
            r"libfix\.so": lambda file: file.symlink_to(marker(workspace)),
            r"[\w-]+\.so": self.make_tool,
            r"solver": lambda file: self.make_script(file, "echo run |", self.openmp_program()),
            r"benchmark|align": lambda file: self.make_script(file, shop(workspace), "briefly"),
            r"make": lambda file: file.with_name("Makefile").write_text("all:\n\tls\n"),
            r"nodes\.txt": lambda file: file.write_text("n1\nn2\n"),
            r"rules\.d": self.make_rules,
            r"released\.pb\.gz": lambda file: file.symlink_to("new.pb.gz"),
            r"task\*\.pb\.gz": self.record_task,
            r"[\w*]+\.pb\.gz": self.make_profile,
            r"\w+\.ctf|lttng-traces/mine": self.record_trace,
            r"node\*\.json": self.record_node,
            r"stacks-\w+\.json": lambda file: self.record_view(file, "--name=shop"),
        }
        return next((make for each, make in makers.items() if re.fullmatch(each, name)), None)

    def openmp_program(self) -> Path:
        return regions(self.workspace, "clang-libomp")

    def make_script(self, file: Path, *words: Argument) -> None:
        file.write_text(f"#!/bin/sh\n{' '.join(map(str, words))}\n")
        file.chmod(0o755)

    def make_tool(self, file: Path) -> None:
        source = file.with_suffix(".c")
        source.write_text(manual.whole_programs("docs/tools.md")[0] + f'char name[] = "{file}";\n')
        headers = f"-I{self.workspace.prefix}/include"
        self.host.run("cc", "-shared", "-fPIC", headers, "-o", file, source)

    def make_rules(self, directory: Path) -> None:
        self.directory.chmod(0o755)
        directory.mkdir(0o755)
        write_file(directory / "shop.conf", rule_text("Name=shop"))

    def make_profile(self, file: Path) -> None:
        (self.directory / "made.folded").write_text(FOLDED)
        self.cli.ok("report", "made.folded", "-o", file)

    def record_task(self, file: Path) -> None:
        self.cli.ok("profile", self.pid, "-d", MOMENT, f"--label=task={file.name}", "-o", file)

    def record_trace(self, file: Path) -> None:
        file.parent.mkdir(exist_ok=True)
        self.cli.ok("trace", self.pid, "-d", MOMENT, "--calls=write", "--format=ctf", "-o", file)

    def record_node(self, file: Path) -> None:
        self.record_view(file, "--job", self.job, "--host", file.stem.replace("node", "n"))

    def record_view(self, file: Path, *selection: Argument) -> None:
        assert self.pid
        self.cli.ok("stacks", *selection, "-o", file)
