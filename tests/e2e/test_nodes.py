"""Jobs on two nodes, through real Slurm."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

from support.cli import TIMEOUT_S
from support.cluster import Cluster, Host, places, task
from support.events import select
from support.needs import require
from support.process import Argument, Process, Start, wait_until
from support.procfs import first_child
from support.profiles import totals
from support.traces import read_back
from support.workspace import Workspace, line_of

EVERYWHERE = [("n1", 0), ("n1", 1), ("n2", 2), ("n2", 3)]
MPI_SETTINGS = "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp"
# The first is quick. A busy machine can make the sound node late too, and then we try the next.
TIMEOUTS = "--timeout=0.4", "--timeout=2", "--timeout=6"


@pytest.fixture
def job(cluster: Cluster, workspace: Workspace) -> str:
    return cluster.job(4, task(workspace))


def partial(cluster: Cluster, *arguments: Argument) -> tuple[Any, str]:
    result = cluster.cli.run(*arguments, "--json")
    assert result.returncode == 3, result.stderr
    return json.loads(result.stdout), result.stderr


def failed_nodes(reply: Any) -> dict[str, str]:
    assert all(failure["pid"] is None for failure in reply["failed"])
    return {failure["origin"]["host"]: failure["reason"] for failure in reply["failed"]}


def tools(cluster: Cluster, job: str) -> list[int]:
    listed = cluster.cli.json("ps", "--job", job)["targets"]
    return [len(target["result"]["tools"]) for target in listed]


def attached(cluster: Cluster, job: str, start: Start, *options: str) -> Process:
    """A client that has told the whole replay of each rank."""
    command = cluster.cli.command("attach", "--job", job, "--tool=events", "--json", *options)
    client = start(*command, stderr=subprocess.PIPE)
    for _ in EVERYWHERE:
        while json.loads(client.read_line())["event"] != "replay_end":
            continue
    return client


def steps_launched(node: Host, cluster: Cluster) -> int:
    return (cluster.directory / f"{node.name}.log").read_text().count("launch task StepId")


@pytest.mark.parametrize("starter", ["srun", "mpirun"])
def test_stacks_points_at_the_odd_rank_of_a_hung_job(
    cluster: Cluster, workspace: Workspace, starter: str
) -> None:
    require("mpirun.openmpi")
    line = line_of("cluster/hung.c", "The odd line")
    program = workspace.program("cluster/hung", cc="mpicc.openmpi")
    if starter == "srun":
        job = cluster.job(16, "--mpi=pmix", "env", *MPI_SETTINGS, program, 11)
    else:
        mpirun = "mpirun.openmpi", "--bind-to", "none"
        job = cluster.job(16, "env", *MPI_SETTINGS, *mpirun, program, 11, by="salloc")
    pids = [node.pids("hung") for node in cluster.nodes]

    def once_it_hangs() -> str:
        """A rank says that it is ready just before it gets there."""
        text = cluster.cli.ok("stacks", "--job", job)
        return text if "15 ranks" in text and "MPI_Recv" in text else ""

    text = wait_until(once_it_hangs, "all are in their last call")
    assert [node.pids("hung") for node in cluster.nodes] == pids
    heading, odd, *_ = text.split("\n\n")
    assert heading.endswith(": 16 ranks (0-15) on 2 hosts"), text
    title, finding = (row for row in odd.splitlines() if not row.startswith("    "))
    assert title == "odd ones out:" and finding.startswith("  rank 11 (pid "), text
    assert " on n2)" in finding and "exchange_halo" in finding and f"hung.c:{line}" in finding


def test_replies_come_from_every_node_in_the_order_of_ranks(cluster: Cluster, job: str) -> None:
    assert places(cluster.cli.json("ps", "--job", job)) == EVERYWHERE
    printed = cluster.cli.json("print", "--job", job, "rank")
    assert [target["result"]["value"] for target in printed["targets"]] == [0, 1, 2, 3]
    assert "(rank 3) on n2 ==" in cluster.cli.ok("bindings", "--job", job)
    (group,) = cluster.cli.json("inspect", "--job", f"{job}.0")["groups"]
    assert group["ranks"] == "0-3"
    assert not [host.name for host in cluster.hosts.values() if host.pids("lateattach")]


def test_it_works_from_a_shell_of_another_job(cluster: Cluster, job: str) -> None:
    inside = cluster.cli.under("srun", "--quiet", "--nodelist=n2", "--cpus-per-task=3")
    assert places(inside.json("ps", "--job", job)) == EVERYWHERE


def test_rank_and_host_narrow(cluster: Cluster, job: str) -> None:
    assert places(cluster.cli.json("ps", "--job", job, "--rank=3")) == [("n2", 3)]
    before = [steps_launched(node, cluster) for node in cluster.nodes]
    assert places(cluster.cli.json("ps", "--job", job, "--host=n[2-9]")) == EVERYWHERE[2:]
    assert [steps_launched(node, cluster) for node in cluster.nodes] == [before[0], before[1] + 1]
    (group,) = cluster.cli.json("stacks", "--job", job, "--rank=1-2")["groups"]
    assert group["ranks"] == "1-2" and not group.get("odd")


def test_a_selection_that_takes_nothing_is_an_error(
    cluster: Cluster, job: str, tmp_path: Path
) -> None:
    (kept := tmp_path / "old.jsonl").write_text("old")
    for verb, *options in ["stacks"], ["watch", "-o", str(kept)], ["profile"]:
        assert "no process" in cluster.cli.refusal(verb, "--job", job, "--rank=9", *options)
    assert kept.read_text() == "old"
    assert "no node among 'n7'" in cluster.cli.refusal("ps", "--job", job, "--host=n7")
    unknown = cluster.cli.run("ps", "--job=999")
    assert unknown.returncode == 1 and "Slurm does not know job 999" in unknown.stderr
    held = cluster.login.run("sbatch", "--parsable", "--hold", "--wrap=true").strip()
    assert "PENDING" in cluster.cli.refusal("stacks", "--job", held)
    wrong = cluster.cli.run("stacks", "--job", job, "--rank=x")
    assert (wrong.returncode, wrong.stdout) == (2, "") and "set of ranks" in wrong.stderr


def test_a_shell_reaches_one_rank(cluster: Cluster, job: str) -> None:
    command = cluster.cli.command("shell", "--job", job, "--rank=3")
    script = "p rank\nbt\n"
    done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 0 and "3" in done.stdout.split() and "task.c" in done.stdout, done
    assert "that takes 4" in cluster.cli.refusal("shell", "--job", job)


def test_profiles_come_back_as_one(cluster: Cluster, job: str, tmp_path: Path) -> None:
    def calls(*options: Argument) -> int:
        view = cluster.cli.json("heap", "--job", job, "--value=alloc_objects", *options)
        return totals(view)["step"]

    cluster.cli.ok("profile", "--job", job, "--wall", "-d0.3", "-o", tmp_path / "all.pb.gz")
    assert totals(json.loads(cluster.cli.ok("report", tmp_path / "all.pb.gz", "--json")))["step"]
    assert places(cluster.cli.json("heap", "--job", job, "--keep")) == EVERYWHERE
    wait_until(lambda: calls("--snapshot", "--host=n2"), "they have allocated")
    cluster.cli.ok("detach", "--job", job)
    cluster.cli.ok("heap", "--job", job, "--every=0.1", "-d0.35", "-o", tmp_path / "h.folded")
    assert len(list(tmp_path.glob("h.*.1.folded"))) == 4  # Though their pids may be alike.


@pytest.mark.parametrize("name", ["all.jsonl", "all.pftrace", "all.ctf"])
def test_traces_come_back_as_one(cluster: Cluster, job: str, tmp_path: Path, name: str) -> None:
    options = "--calls=getppid", "-d0.3", "-o", tmp_path / name
    result = cluster.cli.run("trace", "--job", job, *options)
    events = read_back(cluster.cli, tmp_path / name)
    assert (result.returncode, result.stderr) == (
        0, f"lateattach: {len(events)} events of 4 processes\n"
    )
    assert len(select(events, "replay_end")) == 4 and select(events, "call", function="getppid")


def test_ctrl_c_detaches_on_every_node(cluster: Cluster, job: str, start: Start) -> None:
    client = attached(cluster, job, start)
    assert tools(cluster, job) == [1, 1, 1, 1]
    os.kill(first_child(client.pid), signal.SIGINT)
    assert client.wait() == 0 and "of 4 processes" in client.read_errors()
    assert tools(cluster, job) == [0, 0, 0, 0]


def test_the_nodes_end_when_the_front_is_killed(cluster: Cluster, job: str, start: Start) -> None:
    os.kill(first_child(attached(cluster, job, start).pid), signal.SIGKILL)
    wait_until(lambda: not any(node.pids("lateattach") for node in cluster.nodes), "they end")
    wait_until(lambda: tools(cluster, job) == [0, 0, 0, 0], "the tools have left")
    wait_until(lambda: len(cluster.login.pids("srun")) <= 2, "only the job's srun is left")


def test_loading_by_name_asks_once_and_takes_only_what_it_showed(
    cluster: Cluster, workspace: Workspace, job: str, start: Start
) -> None:
    words = "attach", "--job", job, "--name=task", "--tool=events", "--keep", "--json"
    refused = cluster.cli.run(*words)
    assert refused.returncode == 1 and "4 processes" in refused.stderr and "--yes" in refused.stderr
    assert tools(cluster, job) == [0, 0, 0, 0]

    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as terminal:
        client = start(*cluster.cli.command(*words), stdin=theirs, stderr=subprocess.STDOUT)
        os.close(theirs)
        shown = [client.read_line() for _ in range(6)]
        assert [row.split()[0] for row in shown[1:]] == ["HOST", "n1", "n1", "n2", "n2"]
        cluster.nodes[0].start(f"SLURM_JOB_ID={job}", task(workspace)).read_line()
        terminal.write(b"y\n")
        assert places(json.loads(client.read_line().partition("] ")[2])) == EVERYWHERE
    cluster.cli.ok("detach", "--job", job)
    assert len(cluster.cli.json(*words, "--yes")["targets"]) == 5


def test_a_node_that_does_not_answer_is_named(cluster: Cluster, job: str) -> None:
    node = cluster.nodes[1]
    node.signal("STOP", *node.pids("slurmd"))
    for timeout in TIMEOUTS:
        result = cluster.cli.run("stacks", "--job", job, timeout, "--json")
        if result.returncode == 3 and len(json.loads(result.stdout)["failed"]) == 1:
            break
    assert result.returncode == 3 and "node n2: it did not answer" in result.stderr
    reply = json.loads(result.stdout)
    assert reply["groups"][0]["ranks"] == "0-1" and list(failed_nodes(reply)) == ["n2"]


def test_a_node_that_falls_silent_is_named(cluster: Cluster, job: str, start: Start) -> None:
    client = attached(cluster, job, start, "--timeout=1")
    node = cluster.nodes[1]
    node.signal("STOP", *node.pids("lateattach"))
    os.kill(first_child(client.pid), signal.SIGINT)
    assert client.wait() == 3
    errors = client.read_errors()
    assert "node n2: it fell silent" in errors
    # Each has sent a replay like the others'.
    assert re.search(r": (\d+) of 2 processes, and \1 of those that failed$", errors), errors
    wait_until(lambda: tools(cluster, job) == [0, 0, 0, 0], "the tools have left")


def test_a_node_without_the_program_is_named(
    cluster: Cluster, workspace: Workspace, job: str
) -> None:
    cluster.nodes[0].run("mount", "-t", "tmpfs", "empty", workspace.lateattach.parent)
    if shutil.which("lateattach"):
        pytest.skip("this machine has a lateattach on PATH")
    reply, _ = partial(cluster, "ps", "--job", job)
    assert places(reply) == EVERYWHERE[2:] and "it has no lateattach" in failed_nodes(reply)["n1"]
    result = cluster.cli.run("profile", "--job", job, "--wall", "-d0.2")
    assert result.returncode == 3 and "node n1" in result.stderr and "step" in result.stdout


def test_doctor_checks_each_node(
    cluster: Cluster, workspace: Workspace, job: str, tmp_path: Path
) -> None:
    text = cluster.cli.ok("doctor", "--job", job, "--rank=0,3")
    assert text.startswith("checks, on nodes n1, n2") and text.count("commands:") == 1

    version = cluster.cli.ok("--version").split()[1]
    other = "9" + version[1:]
    library = workspace.installed("liblateattach.so.0").resolve()
    copy = tmp_path / library.name
    copy.write_bytes(library.read_bytes().replace(f"{version}\0".encode(), f"{other}\0".encode()))
    cluster.nodes[1].run("mount", "--bind", copy, library)
    second = cluster.nodes[0].pids("task")[1]
    cluster.nodes[0].signal("STOP", second)
    reply, _ = partial(cluster, "doctor", "--job", job)
    assert f"version {other}, and this one {version}" in failed_nodes(reply)["n2"]
    (node,) = reply["targets"]
    checks = {check["name"]: check for check in node["result"]["checks"]}
    assert node["origin"]["host"] == "n1" and node["pid"] is None
    assert checks["binary"]["detail"] == str(workspace.lateattach)
    assert checks["version"]["status"] == checks["access"]["status"] == "ok"
    assert checks["state"]["status"] == "failed" and f" {second} " in checks["state"]["detail"]
