"""Labels in profiles and traces, and `report --by`."""

import re
import shlex
import socket
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import read_events, records, select
from support.loading import waiter
from support.process import Start, ready, wait_until
from support.selections import Job, as_rank, unique, with_variables
from support.traces import EXTENSIONS, make_event, read_back, track_names, write_events
from support.workspace import Workspace

S = 10**9


def task(path: Path, pid: int, first_s: int, last_s: int, **labels: str) -> Path:
    record = {"tool": "lateattach", "name": "labels", "fields": labels}
    events = [
        make_event("record", first_s * S, **record),
        make_event("replay_end", first_s * S),
        make_event("process_exit", last_s * S),
    ]
    return write_events(path, [event | {"pid": pid} for event in events])


def values(timeline: Any) -> list[Any]:
    return [each["value"] for each in timeline["tasks"]]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_timeline_survives_merging(cli: Cli, tmp_path: Path, extension: str) -> None:
    files = [
        task(tmp_path / "c.jsonl", 7, 18, 20, host="n3", task="sum"),
        task(tmp_path / "a.jsonl", 7, 10, 13, host="n1", task="align"),
        task(tmp_path / "b.jsonl", 7, 11, 14, host="n2", task="align"),
        task(tmp_path / "d.jsonl", 8, 12, 13, host="n1"),
        task(tmp_path / "e.jsonl", 9, 15, 16, host="n1", task="align"),
    ]
    merged = tmp_path / f"all.{extension}"
    cli.ok("report", *files, "-o", merged)
    timeline = cli.json("report", merged, "--by", "task")
    assert timeline == cli.json("report", *files, "--by", "task")
    assert [(each["value"], each["processes"], each["busy_ns"]) for each in timeline["tasks"]] == [
        ("align", 3, 5 * S),
        (None, 1, S),
        ("sum", 1, 2 * S),
    ]
    assert (timeline["duration_ns"], timeline["idle_ns"]) == (10 * S, 3 * S)
    assert timeline["gaps"] == [
        {"offset_ns": 4 * S, "duration_ns": S, "after": "align", "before": "align"},
        {"offset_ns": 6 * S, "duration_ns": 2 * S, "after": "align", "before": "sum"},
    ]
    text = cli.ok("report", merged, "--by", "task")
    assert re.search(r"^  align .*\|#{16} {4}#{4} {16}\|$", text, re.M)
    assert re.search(r"^  \(idle\) .*3\.00 s .*\| {16}\.{4} {4}\.{8} {8}\|$", text, re.M)
    # The three that have one id stay apart.
    records = select(read_back(cli, merged), "record")
    assert len({each["pid"] for each in records}) == 5
    own = [int(each["fields"].get("pid", each["pid"])) for each in records]
    assert sorted(own) == [7, 7, 7, 8, 9]
    assert "choose from host, task" in cli.refusal("report", *files[:2], "--by", "stage")


def test_profiles_of_a_workflow(cli: Cli, tmp_path: Path) -> None:
    job, names = unique(), ["fetch", "\x1b[2J", "0x1f"]
    files = [tmp_path / f"{step}.pb.gz" for step in range(3)]
    for step, verb in enumerate(["heap", "io", "heap"]):
        launched = cli.under(*as_rank(job, 0, step=step))
        launched.ok(verb, "--label", f"task={names[step]}", "-o", files[step], "--", "ls", "/")
    assert values(cli.json("report", files[1], "--by", "task")) == [names[1]]
    assert r"\x1b[2J" in cli.ok("report", files[1], "--by", "task")
    merged = tmp_path / "all.pb.gz"
    cli.ok("report", files[2], files[0], "-o", merged)
    timeline = cli.json("report", merged, "--by", "task", "--value", "alloc_objects")
    assert values(timeline) == names[::2]
    assert [(gap["after"], gap["before"]) for gap in timeline["gaps"]] == [("fetch", "0x1f")]
    assert [each["total"] for each in timeline["tasks"]] == [
        cli.json("report", file, "--value", "alloc_objects")["total"] for file in files[::2]
    ]
    for label, expected in ("job", [job]), ("step", ["0", "2"]), ("host", [socket.gethostname()]):
        assert values(cli.json("report", merged, "--by", label)) == expected


def test_ranks_of_a_job(workspace: Workspace, cli: Cli, start: Start, tmp_path: Path) -> None:
    job = Job(start, waiter(workspace))
    for name, *verb in ("p.pb.gz", "profile"), ("t.pftrace", "trace", "--calls=read"):
        file = tmp_path / name
        cli.ok(*verb, "--job", job.id, "--label", "run=7", "-d", "10ms", "-o", file)
        assert sorted(values(cli.json("report", file, "--by", "rank"))) == ["0", "1", "2"]
        [run] = cli.json("report", file, "--by", "run")["tasks"]
        assert (run["value"], run["processes"]) == ("7", 3)
    assert any(name.endswith(" rank 2") for _, name in track_names(tmp_path / "t.pftrace"))


def test_by_the_names_on_stacks(
    workspace: Workspace, cli: Cli, start: Start, tmp_path: Path
) -> None:
    target, file = ready(start(waiter(workspace))), tmp_path / "wall.pb.gz"
    cli.ok("profile", target.pid, "--wall", "-d", "100ms", "--label", "task=wait", "-o", file)
    for label in "process", "thread":
        [only] = cli.json("report", file, "--by", label)["tasks"]
        assert only["value"] and only["total"] > 0 and not only["spans"]


def test_children_inherit_until_exec(cli: Cli, start: Start, tmp_path: Path) -> None:
    job, file = unique(), tmp_path / "run.jsonl"
    words = "run", "-t", "events", "-f", "--label=a=b", "-o", file, "--"
    launched = cli.under(*with_variables(PBS_JOBID=job))
    client = start(*launched.command(*words, "sh", "-c", "(true); PMI_RANK=5 cat; true"))
    wait_until(lambda: file.exists() and records(read_events(file), "labels", rank="5"), "it runs")
    client.end_input()
    assert client.wait() == 0
    events = read_back(cli, file)
    labels = {each["pid"]: each["fields"] for each in select(events, "record", name="labels")}
    assert labels.keys() == {each["pid"] for each in events}
    assert [(each["job"], each["a"], each.get("rank")) for each in labels.values()] == [
        (job, "b", None),
        (job, "b", None),
        (job, "b", "5"),
    ]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("profile 1 --label task", "not a label"),
        ("profile 1 --label 'a b=c'", "not a label"),
        ("profile 1 --label a=", "not a label"),
        ("profile 1 --label pid=1", "one of ours"),
        ("trace 1 --label a=1 --label a=2", "given twice"),
        ("heap 1 --keep --label a=1", "nothing to label"),
        ("report a --by task --focus main", "a view of its own"),
    ],
)
def test_wrong_usage(cli: Cli, line: str, says: str) -> None:
    assert says in cli.refusal(*shlex.split(line.replace(" 1 ", " 4194305 ")), status=2)
