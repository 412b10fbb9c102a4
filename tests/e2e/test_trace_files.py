"""Events as they are recorded into CTF, Perfetto and JSON Lines."""

import os
import subprocess
from pathlib import Path

import pytest

from support.cli import Cli
from support.footprint import untouched
from support.gpu import Rocm
from support.needs import require
from support.process import NOBODY, Process, Start, after_mount, ready, wait_until
from support.traces import EXTENSIONS, babeltrace, kinds, output_of, read_back, size_of, track_names
from support.workspace import Workspace

each_format = pytest.mark.parametrize("extension", EXTENSIONS)


@pytest.fixture
def target(workspace: Workspace, start: Start) -> Process:
    return ready(start(workspace.program("trace/calls_on_request")))


def tracing(cli: Cli, start: Start, target: Process, path: Path, *words: str) -> Process:
    """Returns once the warning about an unmatched pattern shows that events are being read."""
    options = ["--calls", "getppid,nothing_*", "--exact", "-o", str(path), *words]
    client = start(*cli.command("trace", target.pid, *options), stderr=subprocess.STDOUT)
    assert "matches no call" in client.read_line()
    return client


@each_format
def test_others_read_what_we_count(
    cli: Cli, start: Start, target: Process, tmp_path: Path, extension: str
) -> None:
    path = tmp_path / f"run.{extension}"
    client = tracing(cli, start, target, path, "--tool", "events")
    before, after = map(int, target.ask("500").split())
    target.end_input()
    goodbye = client.read_line()
    assert client.wait() == 0
    counts, summary = kinds(path), cli.json("report", path)
    assert counts == summary["kinds"] and f"exited: {counts.total()} events" in goodbye
    assert counts["call"] == 500 and counts["library_load"] and counts["process_exit"] == 1
    events = read_back(cli, path)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    calls = [event for event in events if event["event"] == "call"]
    assert all(before < call["time_ns"] < after and call["tid"] == target.pid for call in calls)
    (row,) = summary["times"]["call"]
    assert (row["name"], row["count"]) == ("getppid", 500)
    assert row["total_ns"] == sum(call["duration_ns"] for call in calls)


@pytest.mark.parametrize("format", ["ctf", "perfetto"])
def test_each_verb_with_events(cli: Cli, target: Process, tmp_path: Path, format: str) -> None:
    path = tmp_path / ("run.ctf" if format == "ctf" else "run.pftrace")
    for verb, *words in (
        ("run", "--tool", "events", "--", "true"),
        ("attach", str(target.pid), "--tool", "events", "-d", "10ms"),
        ("watch", str(target.pid), "--via", "snapshots", "-d", "10ms"),
    ):
        cli.ok(verb, "-o", path, "--format", format, *words)
        counts = kinds(path)  # Of the last trace alone.
        assert counts["replay_end"] == 1 and counts["library_load"] >= 4


def test_a_replay_comes_before_its_end_in_time(cli: Cli, target: Process, tmp_path: Path) -> None:
    path = tmp_path / "a.ctf"
    cli.ok("attach", target.pid, "--tool=events:only=library", "-d", "1ms", "-o", path)
    *replay, last = [name for _, name, _ in babeltrace(path)]
    assert set(replay) == {"library_load"} and last == "replay_end"


def test_perfetto_track_names(cli: Cli, start: Start, target: Process, tmp_path: Path) -> None:
    """While it records, from the process. In a conversion, from the events."""
    live, first, second = (tmp_path / name for name in ("a.pftrace", "b.ctf", "b.pftrace"))
    cli.ok("attach", target.pid, "--tool=events", "-d", "1ms", "-o", first)
    client = tracing(cli, start, target, live)
    name = Path(f"/proc/{target.pid}/comm").read_text().strip()
    target.ask("1")
    wait_until(lambda: size_of(live) and kinds(live)["call"], "the call is there")
    target.end_input()
    assert client.wait() == 0
    cli.ok("report", first, "-o", second)
    assert {("process", name), ("thread", name)} <= track_names(live)
    assert ("process", "calls_on_request") in track_names(second)


def test_gpu_work(cli: Cli, start: Start, rocm: Rocm, tmp_path: Path) -> None:
    program, path = rocm.hip(initialised=False), tmp_path / "run.ctf"
    client = tracing(cli, start, program.process, path, "--gpu")
    program.do("init")
    program.do("run", 16)
    program.finish()
    assert client.wait() == 0
    summary = cli.json("report", path)
    cli.ok("report", path, "-o", tmp_path / "run.pftrace")
    assert kinds(path) == kinds(tmp_path / "run.pftrace") == summary["kinds"]
    assert read_back(cli, path) == read_back(cli, tmp_path / "run.pftrace")
    busy = [each["queue"] for each in summary["queues"] if each["kernels"]]
    used = {("title", f"gfx90a queue {queue}") for queue in busy}
    assert used and used <= track_names(tmp_path / "run.pftrace")
    counts = {row["name"]: row["count"] for row in summary["times"]["gpu_kernel"]}
    assert [counts[name] for name in ("north", "east", "south")] == [16, 16, 16]
    assert sum(queue["kernels"] for queue in summary["queues"]) == sum(counts.values())


@each_format
def test_a_kill(cli: Cli, start: Start, target: Process, tmp_path: Path, extension: str) -> None:
    path = tmp_path / f"run.{extension}"
    client = tracing(cli, start, target, path)
    target.send("300000")
    wait_until(lambda: size_of(path) > 100_000, "events flow")
    client.close()
    target.read_line()
    assert kinds(path)["call"] == cli.json("report", path)["kinds"]["call"] > 100


@each_format
def test_a_quiet_trace_is_on_disk_at_once(
    cli: Cli, start: Start, target: Process, tmp_path: Path, extension: str
) -> None:
    path = tmp_path / f"run.{extension}"
    tracing(cli, start, target, path)

    def calls() -> int:
        return int(cli.json("report", path)["kinds"].get("call", 0))

    wait_until(lambda: size_of(path), "the file has begun")
    for count in 1, 2:
        target.ask("1")
        wait_until(lambda: calls() == count, "the call is there")


@each_format
def test_a_full_disk(
    namespaces: None, cli: Cli, start: Start, target: Process, tmp_path: Path, extension: str
) -> None:
    disk = start(*after_mount("-t", "tmpfs", "-o", "size=200k", "tmpfs", tmp_path), "cat")
    assert disk.ask("mounted") == "mounted"
    path = Path(f"/proc/{disk.pid}/root{tmp_path}/run.{extension}")
    client = tracing(cli, start, target, path)
    target.ask("10000")
    assert "No space left on device" in client.read_line() and client.wait() == 1
    subprocess.run(["cp", "-r", path, tmp_path], check=True)
    summary = cli.json("report", tmp_path / path.name)
    assert kinds(tmp_path / path.name)["call"] == summary["kinds"]["call"] > 500
    assert not summary["incomplete"] and not cli.json("inspect", target.pid)["tools"]

    subprocess.run(["cp", "/dev/zero", path.with_name("rest")], stderr=subprocess.DEVNULL)
    new = path.with_name(f"new.{extension}")
    words = ["--tool", "events", "-o", str(new), "--", "touch", str(tmp_path / "ran")]
    assert "No space left on device" in cli.refusal("run", *words)
    assert not new.exists() and not (tmp_path / "ran").exists()


def test_bad_outputs_are_found_before_attaching(cli: Cli, target: Process, tmp_path: Path) -> None:
    (tmp_path / "full.ctf").mkdir()
    for name in "full.ctf/metadata", "plain.ctf":
        (tmp_path / name).write_text("precious")
    os.mkfifo(tmp_path / "pipe.pftrace")
    words: list[str | int] = ["trace", target.pid, "--calls", "getppid"]
    with untouched(target):
        for name, says in {
            "full.ctf": "no trace of ours",
            "plain.ctf": "Not a directory",
            "pipe.pftrace": "not a plain file",
            "/dev/full": "No space left",
            **{f"missing/run.{extension}": "No such file" for extension in EXTENSIONS},
        }.items():
            assert says in cli.refusal(*words, "-o", tmp_path / name)
        assert "with -o" in cli.refusal(*words, "--format", "ctf", status=2)
    assert "name the functions" in cli.refusal(
        "attach", target.pid, "--tool", "calls", "-o", tmp_path / "new.ctf"
    )
    assert sorted(os.listdir(tmp_path)) == ["full.ctf", "pipe.pftrace", "plain.ctf"]
    assert (tmp_path / "full.ctf/metadata").read_text() == "precious"


def test_a_directory_of_another_user(root: None, cli: Cli, shared_tmp: Path) -> None:
    words = ["--tool", "events", "-o", str(shared_tmp), "--format", "ctf", "--", "echo", "ran"]
    assert "Permission denied" in cli.as_user(NOBODY).refusal("run", *words)


def test_the_clock_is_lttngs(
    namespaces: None, workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    require("lttng-sessiond")
    program = workspace.program("trace/lttng_marks", "-llttng-ust")
    # Whatever the session daemon makes or starts stays in namespaces of its own.
    script = f"""mount -t tmpfs tmpfs /var/run/ && mount -t tmpfs tmpfs /dev/shm && {{
        lttng-sessiond --no-kernel --daemonize && lttng -n create --output=theirs &&
        lttng -n enable-event -u 'lttng_ust_tracef:*' && lttng -n start; }} >&2 &&
        {program} && lttng -n destroy >&2"""
    launcher = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    environment = {**os.environ, "LTTNG_HOME": str(tmp_path)}
    session = ready(start(*launcher, "sh", "-c", script, cwd=tmp_path, env=environment))
    shell = output_of("pgrep", "-P", str(session.pid)).strip()
    pid = output_of("pgrep", "-P", shell, "-f", f"^{program}").strip()
    path = tmp_path / "ours.ctf"
    words = ["trace", pid, "--calls", "getppid,nothing", "-o", str(path)]
    client = start(*cli.command(*words), stderr=subprocess.STDOUT)
    client.read_line()
    for _ in range(20):
        session.ask("go")
    client.popen.terminate()
    session.end_input()
    assert client.wait() == session.wait() == 0
    merged = babeltrace(path, tmp_path / "theirs")
    order = [rest.split('"')[-2] if ":" in name else name for _, name, rest in merged]
    assert [name for name in order if name in ("before", "call", "after")] == 20 * [
        *("before", "call", "after")
    ]
