"""A cluster on this machine: a login host and two nodes, with real Slurm.

Each host has its own network, name, process ids, /proc and /dev/shm, and shares the other files. So
nothing listens in the machine's network, and no host sees another's processes. All that runs on a
host ends with its first process, and that ends with the pipe that we hold.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from support.cli import TIMEOUT_S, Cli
from support.needs import PATH, require, require_success
from support.process import OWN_PIDS, Argument, Process, wait_until
from support.procfs import first_child
from support.workspace import Workspace

NODES = ("n1", "n2")
CPUS = 8  # Of each node, whatever the machine has.
ADDRESSES = {"login": "192.0.2.1", "n1": "192.0.2.11", "n2": "192.0.2.12"}

FIRST_PROCESS = """
hostname "$1" && ip link set lo up && mount -t tmpfs shm /dev/shm &&
mount --bind "$2/hosts" /etc/hosts && mount --bind "$2/nsswitch.conf" /etc/nsswitch.conf &&
echo ready && cat
"""

SLURM_CONF = """
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={directory}/munge
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/%n
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/%n.pid
SlurmctldLogFile={directory}/slurmctld.log
SlurmdLogFile={directory}/%n.log
TmpFS={directory}/%n.tmp
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n[1-2] CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE:8
"""


def task(workspace: Workspace) -> Path:
    return workspace.program("cluster/task", "-fno-optimize-sibling-calls")


def places(reply: Any) -> list[tuple[str, int]]:
    """The host and rank of each target."""
    return [(each["origin"]["host"], each["origin"]["rank"]) for each in reply["targets"]]


class Host:
    def __init__(self, name: str, directory: Path, stack: ExitStack) -> None:
        self.name = name
        self.children: list[Process] = []
        kinds = "--net", "--uts", "--pid", "--mount-proc", "--kill-child"
        holder = Process(["unshare", *kinds, "sh", "-c", FIRST_PROCESS, "-", name, directory])
        stack.callback(holder.close)
        assert holder.read_line() == "ready"
        self.first = first_child(holder.pid)
        stack.callback(self.close_children)
        stack.callback(holder.wait)  # It returns once every process of the host has gone.
        stack.callback(holder.end_input)
        (temporary := directory / f"{name}.tmp").mkdir()
        self.prefix = [
            *("nsenter", f"--target={self.first}", "--net", "--uts", "--pid", "--mount"),
            *(f"--wd={directory}", "env", f"PATH={PATH}", f"TMPDIR={temporary}"),
            *(f"SLURM_CONF={directory}/slurm.conf", "LATEATTACH_LAUNCHER="),
            *("OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"),
        ]

    def close_children(self) -> None:
        for child in self.children:
            child.close()

    def run(self, *command: Argument) -> str:
        words = [*self.prefix, *map(str, command)]
        result = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT_S
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start(self, *command: Argument) -> Process:
        process = Process([*self.prefix, *command])
        self.children.append(process)
        return process

    def serve(self, *command: Argument) -> None:
        """Leaves it running for as long as the host is there."""
        self.run("sh", "-c", '"$@" >/dev/null 2>&1 &', "-", *command)

    def pids(self, name: str) -> list[int]:
        """Those of its living processes that have this name, as the host numbers them."""
        found = []
        for stat in Path(f"/proc/{self.first}/root/proc").glob("[0-9]*/stat"):
            try:
                pid, _, rest = stat.read_text().partition(f" ({name}) ")
            except OSError:
                continue
            if rest and rest[0] != "Z":
                found.append(int(pid))
        return sorted(found)

    def signal(self, signal: str, *pids: int) -> None:
        self.run("sh", "-c", 'kill "$@"', "-", f"-{signal}", *pids)


def shared_directory(workspace: Workspace) -> Path:
    directory = workspace.scratch()
    directory.chmod(0o755)  # Or munged refuses it.
    names = {"localhost": "127.0.0.1", **ADDRESSES}
    (directory / "hosts").write_text("".join(f"{a} {n}\n" for n, a in names.items()))
    (directory / "nsswitch.conf").write_text("hosts: files\n")
    return directory


def lone_host(workspace: Workspace, stack: ExitStack) -> Host:
    require("ip")
    return Host("login", shared_directory(workspace), stack)


class Cluster:
    def __init__(self, workspace: Workspace, stack: ExitStack) -> None:
        self.directory = shared_directory(workspace)
        self.hosts = {name: Host(name, self.directory, stack) for name in ADDRESSES}
        self.login = self.hosts["login"]
        self.nodes = [self.hosts[name] for name in NODES]
        self.cli = Cli(workspace.lateattach, *self.login.prefix)
        self.connect()

    def connect(self) -> None:
        def configure(host: Host, *lines: str) -> None:
            address = f"address add {ADDRESSES[host.name]}/24 dev eth0"
            batch = "\n".join([*lines, address, "link set eth0 up"])
            command = ["nsenter", f"--target={host.first}", "--net", "ip", "-batch", "-"]
            subprocess.run(command, input=batch, text=True, check=True)

        cables = (
            f"link add {node.name} up master eth0 type veth peer name eth0 netns {node.first}"
            for node in self.nodes
        )
        configure(self.login, "link add eth0 type bridge", *cables)
        for node in self.nodes:
            configure(node)

    def start_slurm(self) -> None:
        directory = self.directory
        (directory / "slurm.conf").write_text(SLURM_CONF.format(directory=directory, cpus=CPUS))
        (directory / "munge.key").touch(0o600)
        (directory / "munge.key").write_bytes(os.urandom(128))
        files = (f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed"))
        self.login.serve("munged", "--foreground", f"--socket={directory}/munge", *files)
        wait_until((directory / "munge.pid").exists, "munged has started")
        self.login.serve("slurmctld", "-D")
        log = directory / "slurmctld.log"
        wait_until(lambda: log.exists() and "Running as primary" in log.read_text(), "it listens")
        for node in self.nodes:
            node.serve("slurmd", "-D")
        wait_until(
            lambda: self.login.run("sinfo", "--noheader", "--format=%T %D") == "idle 2\n",
            "the nodes have registered",
        )

    def job(self, tasks: int, *command: Argument, by: str = "srun") -> str:
        """Returns its id, once each task has printed `ready ID`. Half of them run on each node."""
        layout = "--nodes=2", f"--ntasks={tasks}", f"--ntasks-per-node={tasks // 2}"
        starter = self.login.start(by, "--quiet", *layout, *command)
        (line,) = {starter.read_line(TIMEOUT_S) for _ in range(tasks)}
        return line.removeprefix("ready ")


@contextmanager
def slurm_cluster(workspace: Workspace) -> Iterator[Cluster]:
    for program in "munged", "slurmctld", "slurmd", "srun", "ip":
        require(program)
    require_success("network and PID namespaces", *OWN_PIDS, "--net", "true")
    with ExitStack() as stack:
        cluster = Cluster(workspace, stack)
        cluster.start_slurm()
        yield cluster
