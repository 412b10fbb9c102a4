"""Each verb on a selection, and targets that fail."""

import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.cli import TIMEOUT_S, Cli
from support.events import Client, json_lines, kinds, living, select
from support.footprint import untouched
from support.loading import expect_sound, marker, waiter
from support.needs import require
from support.process import (
    NO_SUCH_PID,
    NOBODY,
    OWN_PIDS,
    Process,
    Start,
    as_user,
    ready,
    wait_until,
)
from support.procfs import first_child, state
from support.profiles import Recording
from support.selections import SOME_FAILED, Job, partly, pids_of, unique
from support.traces import read_back
from support.workspace import Workspace


@pytest.fixture
def job(workspace: Workspace, start: Start) -> Job:
    return Job(start, waiter(workspace))


@pytest.mark.parametrize(
    ("verb", "operands"),
    [("print", ["1"]), ("bindings", ["waiter"]), ("probes", []), ("doctor", [])],
)
def test_one_reply_for_each(cli: Cli, job: Job, verb: str, operands: list[str]) -> None:
    reply, messages = partly(cli, verb, *job.pids[:2], NO_SUCH_PID, *operands)
    assert [(each["origin"]["rank"], each["result"]["pid"]) for each in reply["targets"]] == [
        *enumerate(job.pids[:2])
    ]
    assert pids_of(reply["failed"]) == [NO_SUCH_PID] and f"process {NO_SUCH_PID}: " in messages


def test_text_names_each(cli: Cli, job: Job) -> None:
    alone = cli.ok("print", job.pids[0], "6*7")
    assert cli.ok("print", "--job", job.id, "6*7") == "\n".join(
        f"== process {pid} (rank {rank}) ==\n{alone}" for rank, pid in enumerate(job.pids)
    )


def test_when_all_fail(cli: Cli, tmp_path: Path) -> None:
    for verb in "inspect", "probes", "watch", "profile":
        result = cli.run(verb, NO_SUCH_PID, NO_SUCH_PID + 1, "-o", tmp_path / "out")
        assert (result.returncode, result.stderr.count("there is no process")) == (1, 2)
    assert not list(tmp_path.iterdir())


def test_shell_takes_just_one(cli: Cli, job: Job) -> None:
    assert "that takes 3" in cli.refusal("shell", "--job", job.id)
    command = cli.command("shell", "--job", job.id, "--rank", 2, "--json")
    output = subprocess.check_output(command, input=b"p 1\n", timeout=TIMEOUT_S)
    assert json.loads(output)["pid"] == job.pids[2]


def test_load_keep_and_detach(workspace: Workspace, cli: Cli, job: Job) -> None:
    cli.ok("load", "--job", job.id, marker(workspace, 7))
    assert [each.read_line() for each in job.ranks] == ["loaded 7"] * 3
    cli.ok("heap", "--job", job.id, "--rank", "0-1", "--keep")
    kept = cli.ok("attach", *job.pids[:2], "-t", "events", "--keep", "-d", "10ms", "--json")
    assert pids_of(select(json_lines(kept), "replay_end")).count(job.pids[1]) >= 1
    reply, messages = partly(cli, "detach", "--job", job.id)
    assert [each["result"]["detached"] for each in reply["targets"]] == [2, 2]
    assert f"process {job.pids[2]} (rank 2): " in messages
    for each in job.ranks:
        expect_sound(each)


@pytest.mark.parametrize("verb", ["attach --tool=events", "watch"])
def test_streams_are_interleaved(
    workspace: Workspace, cli: Cli, start: Start, job: Job, verb: str
) -> None:
    command = cli.command(*verb.split(), "--job", job.id, "--json")
    client = Client(start(*command, stderr=subprocess.PIPE))
    for _ in job.ranks:
        client.until("replay_end")
    job.ranks[0].end_input()
    client.until("process_exit", pid=job.pids[0])
    library = marker(workspace)
    for each in reversed(job.ranks[1:]):
        each.ask(f"dlopen {library}")
        assert client.until("library_load", path=str(library))["pid"] == each.pid
    events = client.detach()
    for rank, pid in enumerate(job.pids):
        own = [event for event in events if event["pid"] == pid]
        assert own[0]["fields"]["rank"] == str(rank) and kinds(own).count("replay_end") == 1
        assert verb == "watch" or living(own)
    messages = client.process.read_errors()
    assert f"process {job.pids[0]} (rank 0) exited" in messages
    assert f"{len(events)} events of 3 processes" in messages


def test_a_watch_of_trees_sees_each_once(workspace: Workspace, cli: Cli, start: Start) -> None:
    shell = ready(start("sh", "-c", f"{waiter(workspace)}; true"))
    both = [shell.pid, first_child(shell.pid)]
    client = Client(start(*cli.command("watch", *both, "--tree", "--json")))
    client.until("replay_end")
    client.until("replay_end")
    assert sorted(pids_of(select(client.detach(), "replay_end"))) == sorted(both)


def test_a_watch_of_trees_goes_through_a_lateattach(
    workspace: Workspace, cli: Cli, start: Start, job: Job
) -> None:
    run = f"{workspace.lateattach} run -t events -o /dev/null -- {waiter(workspace)}"
    shell = ready(start("sh", "-c", f"{run}; true"))
    command = cli.command("watch", shell.pid, job.pids[0], "--tree", "--json")
    client = Client(start(*command, stderr=subprocess.PIPE))
    for _ in range(4):
        client.until("replay_end")
    seen = pids_of(select(client.detach(), "replay_end"))
    shell.end_input()
    assert shell.wait() == 0 and len(set(seen)) == 4
    assert "of 2 processes and any descendants" in client.process.read_errors()


@pytest.mark.usefixtures("root")
def test_a_watch_of_trees_takes_the_child_of_one_that_refuses(
    workspace: Workspace, cli: Cli, start: Start
) -> None:
    shell = ready(start("sh", "-c", '"$@"; true', "sh", *as_user(NOBODY), waiter(workspace)))
    child = first_child(shell.pid)
    result = cli.as_user(NOBODY).run("watch", shell.pid, child, "--tree", "-d", "10ms", "--json")
    assert result.returncode == SOME_FAILED and f"process {shell.pid}: " in result.stderr
    assert set(pids_of(select(json_lines(result.stdout), "replay_end"))) == {child}


def test_a_stream_goes_on_past_a_refusal(cli: Cli, job: Job, tmp_path: Path) -> None:
    job.ranks[1].popen.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(job.pids[1]) == "T", "it has stopped")
    file = tmp_path / "all.ctf"
    result = cli.run("trace", "--job", job.id, "--calls", "read", "-d", "10ms", "-o", file)
    assert result.returncode == SOME_FAILED and f"{job.pids[1]} (rank 1): " in result.stderr
    events = read_back(cli, file)
    assert sorted(pids_of(select(events, "replay_end"))) == sorted(job.pids[::2])
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))


@pytest.mark.parametrize("verb", ["profile", "heap", "io", "locks"])
def test_a_recording_goes_on_past_a_failure(cli: Cli, start: Start, job: Job, verb: str) -> None:
    recording = Recording(cli, start, verb, *job.pids[:2], NO_SUCH_PID, "--json")
    assert "total" in json.loads(recording.interrupt(SOME_FAILED))
    assert f"process {NO_SUCH_PID}: ".encode() in recording.shown
    expect_sound(job.ranks[0])


def test_a_target_that_hangs(
    workspace: Workspace,
    cli: Cli,
    start: Start,
    job: Job,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    # The check for leaks would wait for our thread that is stuck behind the target.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    (tmp_path / "file").touch()
    program = workspace.program("select/hangs_in_kernel", "-Wl,-z,now")
    hung = start(program, tmp_path / "file")
    if hung.read_line() != "ready":
        pytest.skip("needs the right to mount a FUSE file system")
    pids = hung.pid, *job.pids
    for verb in "ps", "probes":
        reply, messages = partly(cli, verb, *pids, "--timeout", "200ms")
        assert (pids_of(reply["targets"]), pids_of(reply["failed"])) == (job.pids, [hung.pid])
        assert "hangs" in messages
    # The others' events flow while it is still being waited for.
    client = Client(start(*cli.command("watch", *pids, "--timeout", "500ms", "--json")))
    assert {client.until("replay_end")["pid"] for _ in job.pids} == set(job.pids)
    client.process.popen.send_signal(signal.SIGINT)
    assert client.process.wait() == SOME_FAILED


class Question:
    """A command that has listed processes on a terminal, and waits for an answer."""

    def __init__(self, start: Start, command: list[str]) -> None:
        ours, theirs = pty.openpty()
        self.terminal = open(ours, "r+b", buffering=0)
        self.client: Process = start(*command, stdin=theirs, stderr=theirs)
        os.close(theirs)
        self.shown = b""
        while not self.shown.endswith(b"[y/N] "):
            self.shown += self.terminal.read(4096)

    def answer(self, line: str) -> int:
        with self.terminal:
            self.terminal.write(f"{line}\n".encode())
            return self.client.wait()


def test_loading_by_name_asks(workspace: Workspace, cli: Cli, start: Start, tmp_path: Path) -> None:
    name, library = unique(), marker(workspace, 1)
    target = ready(start(shutil.copy(waiter(workspace), tmp_path / name)))
    with untouched(target):
        for verb in f"load {library}", "attach -t events", "heap", "profile --calls=read":
            command = cli.command(*verb.split(), "--name", name)
            result = subprocess.run(command, input="y\n", capture_output=True, text=True)
            assert result.returncode == 1 and "add --yes" in result.stderr
            assert f" {target.pid} " in result.stderr
        assert Question(start, cli.command("load", "--name", name, library)).answer("") == 1
    question = Question(start, cli.command("load", "--name", name, library))
    latecomer = ready(start(tmp_path / name))
    assert str(target.pid).encode() in question.shown
    with untouched(latecomer):
        assert question.answer("y") == 0 and target.read_line() == "loaded 1"
    cli.ok("load", "--name", name, "--yes", library)
    assert latecomer.read_line() == "loaded 1"


def test_an_id_that_has_gone_to_another(
    namespaces: None, workspace: Workspace, start: Start, tmp_path: Path
) -> None:
    name = unique()
    program = shutil.copy(require("sleep"), tmp_path / name)
    # Births are counted in hundredths of a second.
    script = f"""
        {program} 60 & until grep -q {name} /proc/$!/comm; do :; done; echo $!; read line
        kill $!; wait; sleep 0.02; echo $(($! - 1)) >/proc/sys/kernel/ns_last_pid
        {program} 60 & echo $!; read line; grep -c marker /proc/$!/maps
    """
    shell = start(*OWN_PIDS, "sh", "-c", script)
    pid = shell.read_line()
    inside = Cli(workspace.lateattach, "nsenter", "-t", first_child(shell.pid), "-p", "-m")
    question = Question(start, inside.command("load", "--name", name, marker(workspace), "--json"))
    assert shell.ask("") == pid
    assert question.answer("y") == 1
    assert "another has its id" in json.loads(question.client.read_line())["failed"][0]["reason"]
    assert shell.ask("") == "0"
