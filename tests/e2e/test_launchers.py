"""Launchers other than Slurm's own way: real ones given by --launcher, and a stand-in."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.cluster import Cluster, places, task
from support.daemon import NewDaemon
from support.events import select
from support.needs import require, require_success
from support.process import Start, wait_until
from support.workspace import TARGETS, Workspace

STAND_IN = f"{sys.executable} {TARGETS}/cluster/stand_in.py"
BOTH = [("n1", 0), ("n2", 1)]


@pytest.fixture
def job(cluster: Cluster, workspace: Workspace) -> str:
    return cluster.job(2, task(workspace))


def outside(cluster: Cluster, **prefixes: list[str]) -> Cli:
    """On this machine, from where the stand-in can enter the nodes."""
    nodes = {node.name: node.prefix + prefixes.get(node.name, []) for node in cluster.nodes}
    return Cli(cluster.cli.program, "env", f"NODES={json.dumps(nodes)}")


def failures(result: "subprocess.CompletedProcess[str]") -> dict[Any, str]:
    return {each["origin"]["host"]: each["reason"] for each in json.loads(result.stdout)["failed"]}


def test_srun_with_labels_and_two_tasks_a_node(cluster: Cluster, job: str) -> None:
    srun = "srun --jobid=$LATEATTACH_JOB --overlap --overcommit --label --nodes=2 --ntasks=4"
    assert places(cluster.cli.json("ps", "--job", job, "--launcher", srun)) == BOTH
    site = cluster.cli.under(f"LATEATTACH_LAUNCHER={srun} --nodes=1 --ntasks=1 --nodelist=n2")
    assert places(site.json("ps", "--job", job)) == BOTH[1:]


def test_mpirun(cluster: Cluster, job: str) -> None:
    require("mpirun.openmpi")
    mpirun = "salloc --quiet --nodes=2 mpirun.openmpi --pernode --bind-to none --tag-output"
    reply = cluster.cli.json("bindings", "--all", "--job", job, "--launcher", mpirun)
    assert places(reply) == BOTH and reply["failed"] == []


@pytest.mark.parametrize("habit", ["chatty", "blocks", "mute"])
def test_replies_survive_a_launchers_habits(cluster: Cluster, job: str, habit: str) -> None:
    words = "bindings", "--all", "--job", job
    result = outside(cluster).run(*words, "--json", f"--launcher={STAND_IN} {habit}")
    assert (result.returncode, result.stderr) == (0, "") and len(result.stdout) > 8192
    assert json.loads(result.stdout) == cluster.cli.json(*words)


def test_a_damaged_reply_is_named_and_not_used(cluster: Cluster, job: str) -> None:
    words = "bindings", "--all", "--job", job, "--json", f"--launcher={STAND_IN} garbling"
    result = outside(cluster).run(*words)
    assert result.returncode == 3 and places(json.loads(result.stdout)) == BOTH[:1]
    assert "was lost on the way" in failures(result)["n2"]


def test_wrong_usage_that_only_the_nodes_see_is_told_once(cluster: Cluster, job: str) -> None:
    words = "stacks", "--job", job, "--rank=x", f"--launcher={STAND_IN} plain"
    result = outside(cluster).run(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1 and "not a set of ranks" in result.stderr


def test_what_else_all_nodes_say_is_told_of_each(cluster: Cluster, job: str) -> None:
    words = "ps", "--job", job, "--socket=/no/such/socket", f"--launcher={STAND_IN} plain"
    said = outside(cluster).run(*words).stderr.splitlines()
    assert sorted(line.split(": ")[1] for line in said if "/no/such" in line) == ["n1", "n2"]


def test_a_node_that_the_launcher_misses(cluster: Cluster, job: str) -> None:
    cli = outside(cluster, n2=["sh", "-c", "echo no route to n2 >&2; exit 255"])
    words = "ps", "--job", job, "--json", f"--launcher={STAND_IN} plain"
    result = cli.run(*words)
    assert result.returncode == 3 and "the launcher says: no route to n2" in result.stderr
    assert "status 255, so nodes may be missing" in failures(result)[None]
    result = cli.run(*words, "--host=n[1-2]")
    assert result.returncode == 3 and list(failures(result)) == ["n2"]


@pytest.mark.parametrize(
    "launcher, complaint",
    [("no-such-launcher", "status 127"), ("echo", "status 0"), ("sleep 60; :", "silent for 0.3 s")],
)
def test_a_launcher_that_starts_nothing(cli: Cli, launcher: str, complaint: str) -> None:
    result = cli.run("stacks", "--job=no-such-job", "--launcher", launcher, "--timeout=0.1")
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr and "no node answered" in result.stderr


def test_each_host_of_a_list_is_expected(cli: Cli) -> None:
    result = cli.run("ps", "--job=7", "--launcher=true", "--host=login,r[1-2]n[09-10,3]", "--json")
    racks = {f"r{rack}n{node}" for rack in "12" for node in ("09", "10", "3")}
    assert result.returncode == 1 and failures(result).keys() == {"login", *racks}


def test_a_launcher_without_input_needs_a_duration(
    cluster: Cluster, job: str, start: Start
) -> None:
    cli = outside(cluster)
    words = "attach", "--tool=events", "--job", job, f"--launcher={STAND_IN} mute", "--json"
    assert cli.ok(*words, "-d0.1").count('"replay_end"') == 2
    client = start(*cli.command(*words, "--timeout=1"), stderr=subprocess.PIPE)
    client.read_line()
    client.popen.send_signal(signal.SIGINT)
    assert client.wait() == 1 and "does not pass its input on; give -d" in client.read_errors()
    wait_until(lambda: not any(node.pids("lateattach") for node in cluster.nodes), "they end")


def test_events_are_put_on_one_clock(
    cluster: Cluster, workspace: Workspace, tmp_path: Path
) -> None:
    other_clock = ["unshare", "--time", "--monotonic=100000", "--fork"]
    require_success("time namespaces", *other_clock, "true")
    (boot := tmp_path / "boot_id").write_text("01234567-89ab-cdef-0123-456789abcdef\n")
    cluster.nodes[1].run("mount", "--bind", boot, "/proc/sys/kernel/random/boot_id")
    for node, prefix in zip(cluster.nodes, [["env"], other_clock]):
        node.start(*prefix, "env", "SLURM_JOB_ID=7", task(workspace)).read_line()
    words = "--job=7", "--calls=getppid", "-d0.2", "--json", f"--launcher={STAND_IN} plain"
    before_ns = time.monotonic_ns()
    lines = outside(cluster, n2=other_clock).ok("trace", *words).splitlines()
    calls = select(map(json.loads, lines), "call")
    assert {call["host"] for call in calls} == {"n1", "n2"}
    assert all(before_ns < call["time_ns"] < time.monotonic_ns() for call in calls)


def test_flux_on_a_stand_in(cluster: Cluster, workspace: Workspace, tmp_path: Path) -> None:
    for rank, node in enumerate(cluster.nodes):
        node.start("FLUX_JOB_ID=f2Ab", f"FLUX_TASK_RANK={rank}", task(workspace)).read_line()
    (tmp_path / "flux").write_text(f'#!/bin/sh\nexec {STAND_IN} "$@"\n')
    (tmp_path / "flux").chmod(0o755)
    cli = outside(cluster).under(f"PATH={tmp_path}:{os.environ['PATH']}", "LATEATTACH_LAUNCHER=")
    assert places(cli.json("ps", "--job=f2Ab")) == BOTH
    assert places(cli.json("ps", "--job=f2Ab", "--host=n2")) == BOTH[1:]
    assert "Flux does not know job f9zz (JobID f9zz unknown)" in cli.run("ps", "--job=f9zz").stderr


def test_the_nodes_half_can_use_a_daemon(
    workspace: Workspace, new_daemon: NewDaemon, start: Start
) -> None:
    process = start(task(workspace))
    process.read_line()
    cli = Cli(workspace.lateattach)
    words = "print", process.pid, "rank", "--launcher=env"
    (target,) = cli.json(*words, f"--socket={new_daemon().start().socket}")["targets"]
    assert (target["pid"], target["result"]["value"]) == (process.pid, 0)
    assert "cannot reach a daemon" in cli.refusal(*words, "--socket=/nonexistent")


@pytest.mark.parametrize("words", [("attach", "--tool=events"), ("heap",)], ids=["attach", "heap"])
def test_the_hints_of_keep_reach_the_nodes(
    cluster: Cluster, job: str, words: tuple[str, ...]
) -> None:
    cli = outside(cluster)
    text = cli.ok(*words, "--keep", "--job", job, f"--launcher={STAND_IN} 'plain'")
    read, end = (shlex.split(hint)[1:] for hint in re.findall("`(.*?)`", text))
    cli.ok(*read, "-d", "10ms")
    assert places(cli.json(*end)) == BOTH
