"""Which processes a selection takes, and what `ps` says of them."""

import os
import re
import shutil
import socket
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.cgroups import SYSTEMD, VERSION_2, new_cgroup
from support.cli import Cli
from support.daemon import Daemon
from support.footprint import untouched
from support.loading import marker, waiter
from support.needs import require
from support.process import NO_SUCH_PID, NOBODY, OWN_PIDS, Process, Start, ready, wait_until
from support.procfs import first_child
from support.selections import Job, as_rank, chosen, partly, pids_of, unique, with_variables
from support.workspace import Workspace

Confine = Callable[[str], Process]


def test_ps(workspace: Workspace, cli: Cli, start: Start) -> None:
    job = Job(start, waiter(workspace))
    cli.ok("attach", job.pids[1], "--tool", "events", "--keep")
    with untouched(job.ranks[0]):
        listed = cli.json("ps", "--job", job.id)
    assert pids_of(listed["targets"]) == job.pids and listed["failed"] == []
    assert listed["targets"][1]["origin"] | {"pod": None, "container": None} == {
        **{"host": socket.gethostname(), "job": job.id, "step": "0", "rank": 1, "size": 3},
        **{"pod": None, "container": None},
    }
    tools = [[tool["name"] for tool in each["result"]["tools"]] for each in listed["targets"]]
    assert tools == [[], ["events"], []]
    row = rf"^ +{job.pids[1]} +\S+ +waiter\S* +{job.id} +0 +1 .*events$"
    assert re.search(row, cli.ok("ps", "--job", job.id), re.M)


def test_ps_lists_what_is_in_reach(
    namespaces: None, workspace: Workspace, start: Start, tmp_path: Path
) -> None:
    inside = *OWN_PIDS, "sh", "-c"
    program = shutil.copy(require("sleep"), tmp_path / "\x1b[2Jnap")
    script = '"$0" 60 & until grep -q nap /proc/$!/comm; do :; done; exec "$@"'
    cli = Cli(workspace.lateattach, *inside, script, program)
    assert [each["result"]["name"] for each in cli.json("ps")["targets"]] == ["\x1b[2Jnap"]
    assert r"\x1b[2Jnap" in cli.ok("ps")
    assert cli.as_user(NOBODY).json("ps") == {"targets": [], "failed": []}
    assert "process 2: " in cli.as_user(NOBODY).refusal("ps", "--name", "nap")


def test_narrowing(workspace: Workspace, cli: Cli, start: Start) -> None:
    job = Job(start, waiter(workspace))
    later = ready(start(*as_rank(job.id, 0, step=10), waiter(workspace)))
    ready(start(*as_rank(job.id + "1", 0), waiter(workspace)))
    assert chosen(cli, "--job", job.id) == [*job.pids, later.pid]
    assert chosen(cli, "--job", f"{job.id}.0", "--rank", "0,2-7") == job.pids[::2]
    assert chosen(cli, *job.pids, "--rank", 1) == [job.pids[1]]
    here = f"n[1-3],{socket.gethostname()}"
    assert chosen(cli, f"{job.pids[2]},{job.pids[0]}", "-p", job.pids[0], "--host", here) == [
        job.pids[0],
        job.pids[2],
    ]
    for verb in "ps", "stacks", "watch", "profile":
        for narrower in ("--rank", "3"), ("--host", "elsewhere[1-9]"):
            message = cli.refusal(verb, *job.pids, *narrower)
            assert "there is no process" in message and " ".join(narrower) in message


def test_helpers_and_children_are_no_ranks(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    job, program = unique(), waiter(workspace)
    launcher = ready(start(*as_rank(job, 0), shutil.copy(program, tmp_path / "srun")))
    shell = ready(start(*as_rank(job, 1), "sh", "-c", f"{program}; true"))
    driver = shutil.copy(require("sh"), tmp_path / "driver")
    parent = ready(start(*as_rank(job, 2), driver, "-c", f"{program}; true"))
    # A program that loads MPI is the rank, even if another has started it.
    mpi = shutil.copy(marker(workspace), tmp_path / "libmpi.so")
    wrapped = ready(start(*as_rank(job, 3, 4), driver, "-c", f"{program}; true"))
    assert wrapped.ask(f"dlopen {mpi}") == "loaded 0"
    batch = ready(start(*with_variables(SLURM_JOB_ID=job, SLURM_PROCID=0), program))
    ranks = [first_child(shell.pid), parent.pid, first_child(wrapped.pid)]
    assert chosen(cli, "--job", job) == ranks
    assert chosen(cli, "--job", job, "--tree", "--rank", 2) == [parent.pid, first_child(parent.pid)]
    [named] = cli.json("ps", "--job", job, "--name", "srun")["targets"]
    assert (named["pid"], named["origin"]["rank"]) == (launcher.pid, None)
    for each in shell, parent, wrapped:
        each.end_input()
        each.wait()
    assert chosen(cli, "--job", job) == [batch.pid]


@pytest.mark.parametrize("mpirun", ["mpirun.openmpi", "mpirun.mpich"])
def test_plain_mpirun(namespaces: None, cli: Cli, start: Start, mpirun: str) -> None:
    alone = "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c"
    settings = with_variables(
        OMPI_ALLOW_RUN_AS_ROOT=1,
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1,
        OMPI_MCA_rmaps_base_oversubscribe=1,
    )
    setup = 'ip link set lo up && mount -t tmpfs none /tmp && cd / && exec "$@"'
    task = "sh", "-c", "echo ready; sleep 600; true"
    outer = start(*alone, setup, "-", *settings, require(mpirun), "-n", 2, *task)
    ready(ready(outer))
    job = f"mpirun:{first_child(outer.pid)}"
    wait_until(lambda: cli.run("ps", "--job", job).stdout.count("sleep") == 2, "both run")
    assert [
        (each["result"]["name"], each["origin"]["job"], each["origin"]["rank"])
        for each in cli.json("ps", "--job", job)["targets"]
    ] == [("sleep", job, 0), ("sleep", job, 1)]


def test_names(workspace: Workspace, cli: Cli, start: Start, tmp_path: Path) -> None:
    name = unique()
    long = ready(start(shutil.copy(waiter(workspace), tmp_path / f"a-long-name-with-{name}")))
    script = tmp_path / f"a-long-script-{name}.sh"
    script.write_text("#!/bin/sh\necho ready; read line\n")
    script.chmod(0o755)
    scripted = ready(start(script))
    ready(start(waiter(workspace), name))
    assert set(chosen(cli, "--name", name)) == {long.pid, scripted.pid}
    assert chosen(cli, "--name", f"*{name}") == [long.pid]


def test_ours_only_by_id(workspace: Workspace, cli: Cli, start: Start, daemon: Daemon) -> None:
    job = Job(start, waiter(workspace), 1)
    other = start(*as_rank(job.id, 1), *daemon.cli.command("watch", job.pids[0], "--json"))
    other.read_line()
    within = cli.under(*as_rank(job.id, 2))
    assert chosen(within, "--job", job.id) == job.pids
    both = [*job.pids, other.pid]
    assert chosen(cli, *both) == pids_of(cli.json("probes", *both)["targets"]) == both
    ours = cli.json("ps", os.getpid(), "--tree")["targets"]
    assert job.pids[0] in pids_of(ours)
    assert not [each for each in ours if "lateattach" in each["result"]["name"]]


@pytest.fixture(params=[VERSION_2, SYSTEMD], ids=["v2", "v1"])
def confine(
    request: pytest.FixtureRequest, workspace: Workspace, start: Start
) -> Iterator[tuple[Path, Confine]]:
    """A new cgroup, and a way to start a process at a path below it."""
    with ExitStack() as cleanup:
        top = new_cgroup(cleanup, request.param)

        def start_in(path: str) -> Process:
            group = top
            for name in path.split("/"):
                group /= name
                if not group.exists():
                    group.mkdir()
                    cleanup.callback(group.rmdir)
            target = ready(start(*with_variables(), waiter(workspace)))
            cleanup.callback(target.close)
            (group / "cgroup.procs").write_text(str(target.pid))
            return target

        yield top, start_in


def test_cgroups(cli: Cli, confine: tuple[Path, Confine]) -> None:
    top, start_in = confine
    unit, pod, container = unique(), str(uuid.uuid4()), os.urandom(32).hex()
    service = start_in(f"{unit}.service/payload")
    pod_slice = f"kubepods-burstable-pod{pod.replace('-', '_')}.slice"
    contained = start_in(f"{pod_slice}/crio-{container}.scope")
    monitor = start_in(f"{pod_slice}/crio-conmon-{container}.scope")
    for path in f"/{top.name}", f"{top}/":
        assert set(chosen(cli, "--cgroup", path)) == {service.pid, contained.pid, monitor.pid}
    assert chosen(cli, "--cgroup", unit) == [service.pid]
    assert set(chosen(cli, "--cgroup", pod)) == {contained.pid, monitor.pid}
    [found] = cli.json("ps", "--container", container[:12])["targets"]
    assert found["pid"] == contained.pid
    assert (found["origin"]["pod"], found["origin"]["container"]) == (pod, container)
    assert "no process" in cli.refusal("ps", "--cgroup", f"/{top.name[:-1]}")


def test_an_id_that_is_not_there(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    listed, messages = partly(cli, "ps", target.pid, NO_SUCH_PID)
    assert (pids_of(listed["targets"]), pids_of(listed["failed"])) == ([target.pid], [NO_SUCH_PID])
    assert f"there is no process {NO_SUCH_PID}" in messages
