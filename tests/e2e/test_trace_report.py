"""`report` on traces: converting, merging, summing up, and bad files."""

import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.events import Event
from support.traces import (
    EXTENSIONS,
    babeltrace,
    kinds,
    make_event,
    read_back,
    track_events,
    write_events,
)

BOOTS = ["00000000-0000-4000-8000-00000000000" + digit for digit in "12"]
ODD_TEXT = 'a"\\\n\x1b[2Jé\u2028'
PAGE = 4096
BEGIN, END = 1, 2


def call(time_ns: int, duration_ns: int | None, function: str = "f", **more: Any) -> Event:
    return make_event("call", time_ns, function=function, tid=8, duration_ns=duration_ns, **more)


def convert(local: Cli, source: Path, extension: str) -> Path:
    path = source.with_name(f"from-{source.stem}.{extension}")
    assert local.ok("report", source, "-o", path) == ""
    return path


def schema(local: Cli, directory: Path) -> dict[str, list[tuple[str, str]]]:
    """Each kind's fields with their types, as a trace's metadata has them."""
    path = convert(local, write_events(directory / "one.jsonl", [call(1, 1)]), "ctf")
    found = re.findall(r'name = "(\w+)"; fields(.*?)}; };', (path / "metadata").read_text(), re.S)
    return {kind: re.findall(r"^\t(\w+) _(\w+);$", text, re.M) for kind, text in found}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_every_kind_comes_back(local: Cli, tmp_path: Path, extension: str) -> None:
    values = {"int64_t": -5, "real_t": 0.25, "address_t": "0xffffffff81000000", "string": ODD_TEXT}
    own = {"number": -1, "address": "0x10", "text": "0x", "empty": "", "unknown": None}
    events = []
    for kind, fields in schema(local, tmp_path).items():
        known: Event = {name: values[type] for type, name in fields}
        unknown: Event = {name: None for type, name in fields if type != "address_t"}
        if kind == "record":
            known["fields"], unknown["fields"] = own, {}
        if kind == "replay_end":
            known["incomplete"] = [{"part": "replay", "reason": ODD_TEXT}]
            known.update({"gpu": {"hsa": {"agents": "complete"}}} if "gpu" in known else {})
            unknown = {"incomplete": []}
        addresses = {name: known[name] for type, name in fields if type == "address_t"}
        events.append(make_event(kind, 1000, **known, id=3, tool="mine", ours=True))
        events.append(make_event(kind, None, **unknown, **addresses, replayed=True))
    # Events of about a page, and of several.
    events += [make_event("log", 2000, message=size * "x") for size in (*range(3940, 4110), 70_000)]
    events.append(call(3000, 1))
    path = convert(local, write_events(tmp_path / "all.jsonl", events), extension)
    assert read_back(local, path) == events
    assert len(kinds(path)) > 20 and kinds(path) == Counter(event["event"] for event in events)


def test_ctf_times_are_true_in_any_order(local: Cli, tmp_path: Path) -> None:
    times = random.Random(1).sample(range(10**6), 1000)
    source = write_events(tmp_path / "a.jsonl", [call(time, 1) for time in times])
    assert [time for time, _, _ in babeltrace(convert(local, source, "ctf"))] == sorted(times)
    # With more levels of recursion than streams, only the event's own field is exact.
    events = [call(1000 - depth, 2 * depth) for depth in range(300)]
    path = convert(local, write_events(tmp_path / "b.jsonl", events), "ctf")
    assert kinds(path) == {"call": 300} and read_back(local, path) == events


def test_perfetto_packets_end_with_pages(local: Cli, tmp_path: Path) -> None:
    events = [call(time, 1, time % 200 * "f") for time in range(150)]
    path = convert(local, write_events(tmp_path / "a.jsonl", events), "pftrace")
    data = path.read_bytes()
    assert len(data) > 5 * PAGE
    for size in range(PAGE, len(data), PAGE):
        path.write_bytes(data[:size])
        assert kinds(path)["call"]


def test_perfetto_slices_that_overlap_are_kept_apart(local: Cli, tmp_path: Path) -> None:
    work = [make_event("call", time, duration_ns=25) for time in range(0, 100, 10)]
    halves = [("begin", 200, 1), ("begin", 210, 2), ("end", 220, 1), ("end", 235, 2)]
    work += [make_event(f"library_init_{half}", time, id=id) for half, time, id in halves]
    tracks = defaultdict(list)
    for event in track_events(convert(local, write_events(tmp_path / "a.jsonl", work), "pftrace")):
        tracks[event["track"]].append((event["time"], event["type"]))
    spans = set()
    for marks in tracks.values():
        marks.sort()
        assert [type for _, type in marks] == len(marks) // 2 * [BEGIN, END]
        spans |= {(begin[0], end[0]) for begin, end in zip(marks[::2], marks[1::2])}
    assert spans == {(time, time + 25) for time in range(0, 100, 10)} | {(200, 220), (210, 235)}


def test_merging_onto_one_clock(local: Cli, tmp_path: Path) -> None:
    runs = [
        ("pftrace", BOOTS[1], 1500, [100, 300]),
        ("ctf", BOOTS[0], 1000, [550, 700]),
        ("jsonl", BOOTS[0], 1090, [650, 900]),  # The wall clock was set, within one boot.
    ]
    paths = []
    for pid, (extension, boot, offset, times) in enumerate(runs, 1):
        source = tmp_path / f"{pid}.jsonl"
        events = [call(time, 10, pid=pid) for time in times]
        write_events(source, events, boot_id=boot, epoch_offset_ns=offset)
        paths.append(convert(local, source, extension))
    merged = [(event["pid"], event["time_ns"]) for event in read_back(local, *paths)]
    assert merged == [(2, 550), (1, 600), (3, 650), (2, 700), (1, 800), (3, 900)]
    local.ok("report", *paths, "-o", tmp_path / "all.ctf")
    assert [time - 1000 for time, _, _ in babeltrace(tmp_path / "all.ctf")] == [
        time for _, time in merged
    ]
    summary = local.json("report", *paths)
    assert (summary["pids"], summary["duration_ns"]) == ([1, 2, 3], 360)


def test_calls_are_summed_up(local: Cli, tmp_path: Path) -> None:
    told = {"function": "g", "count": 9, "returned": 9, "total_ns": 9000, "longest_ns": 2000}
    events = [call(0, 10), call(20, 30), call(60, None), call(70, 5, "g"), call(80, 1, "\x1b[2J")]
    events.append(make_event("lost", 90, count=8))
    events.append(make_event("record", 100, tool="calls", name="summary", fields=told))
    path = write_events(tmp_path / "a.jsonl", events)
    text = local.ok("report", path)
    assert "8 more were lost" in text
    assert [line.split() for line in text.split("calls:\n")[1].splitlines()[1:]] == [
        "9 - 9.0 µs 1.0 µs 2.0 µs g".split(),
        "3 1 40 ns 20 ns 30 ns f".split(),
        r"1 - 1 ns 1 ns 1 ns \x1b[2J".split(),
    ]


def test_kernels_api_time_and_queues(local: Cli, tmp_path: Path) -> None:
    events = [make_event("gpu_call", 0, function="launch", tid=8, duration_ns=7)]
    for queue, name, time, duration in (4, "a", 100, 300), (4, "b", 200, 400), (5, "a", 900, 100):
        shared: Event = {"name": name, "queue": queue, "agent": 2}
        events.append(make_event("gpu_dispatch", 10, **shared))
        events.append(make_event("gpu_kernel", time, duration_ns=duration + 1, **shared))
    events.append(make_event("gpu_dispatch", 20, name="hangs", queue=6, agent=2))
    events.append(make_event("gpu_range_end", 30, duration_ns=5000))
    text = local.ok("report", write_events(tmp_path / "a.jsonl", events))
    tables = {
        title: [" ".join(row.split()) for row in rows[1:]]
        for title, *rows in map(str.splitlines, text.split("\n\n")[1:])
    }
    assert tables == {
        "GPU API calls:": ["1 7 ns 7 ns 7 ns launch"],
        "kernels:": ["2 402 ns 201 ns 301 ns a", "1 401 ns 401 ns 401 ns b"],
        "queues:": ["7 4 2 2 2 501 ns 50.0%", "7 5 2 1 1 101 ns 10.1%", "7 6 2 1 0 - -"],
    }


def file_of(path: Path) -> Path:
    return path / "stream_0" if path.is_dir() else path


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_cut_and_damaged_files(local: Cli, tmp_path: Path, extension: str) -> None:
    source = write_events(tmp_path / "a.jsonl", [call(time, 1) for time in range(200)])
    path = convert(local, source, extension)
    file = file_of(path)
    data = file.read_bytes()
    file.write_bytes(data[:-5])
    summary = local.json("report", path)
    assert summary["events"] > 100 and "cut short" in summary["incomplete"][0]["reason"]

    file.write_bytes(data[: 2 * PAGE] + b"\xff\n" + data[2 * PAGE:])
    lines = data[: 2 * PAGE].count(b"\n")
    place = f"line {lines + 1}" if extension == "jsonl" else f"byte {2 * PAGE}"
    assert f"{file}, {place}: " in local.refusal("report", path, "-o", source)
    assert source.read_text().count("\n") == 200

    generator = random.Random(2)
    for _ in range(10):
        damaged = bytearray(data)
        damaged[generator.randrange(300)] = generator.randrange(256)
        file.write_bytes(damaged)
        result = local.run("report", path, "-o", tmp_path / "out.pftrace")
        assert result.returncode == 0 or (result.returncode, result.stderr.count("\n")) == (1, 1)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_files_from_a_later_release(local: Cli, tmp_path: Path, extension: str) -> None:
    events = [call(1, 1), make_event("lost", 2, count=1)]
    path = convert(local, write_events(tmp_path / "a.jsonl", events), extension)
    file = path / "metadata" if path.is_dir() else path
    file.write_bytes(file.read_bytes().replace(b"lost", b"news").replace(b"tid", b"new"))
    summary = local.json("report", path)
    assert summary["kinds"] == {"call": 1} and "not know" in summary["incomplete"][0]["reason"]
    file.write_bytes(re.sub(rb'(version(":| = ))1', rb"\g<1>2", file.read_bytes()))
    assert "of version 2" in local.refusal("report", path)


def test_a_file_that_a_script_has_rewritten(local: Cli, tmp_path: Path) -> None:
    path = write_events(tmp_path / "a.jsonl", [call(1000, 5), call(2000, 7)])
    summary, text = local.json("report", path), path.read_text()
    path.write_text(re.sub(r"(: \d+)", r"\1.0", text).replace("\n", "\r\n \r\n\n"))
    assert local.json("report", path) == summary
    path.write_text(text.replace("\n", "\n\n").replace("2000", "2000.5"))
    assert "line 3: this is no event" in local.refusal("report", path)


def test_foreign_files(local: Cli, tmp_path: Path) -> None:
    for name, content in {"empty": b"", "metadata": b"/* CTF 1.8 */\n", "a": b"\x7fELF\0"}.items():
        (tmp_path / name).write_bytes(content)
        assert str(tmp_path / name) in local.refusal("report", tmp_path / name)
    assert "no recording" in local.refusal("report", tmp_path)
    path = write_events(tmp_path / "a.jsonl", [call(1, 1), make_event("call", 2, tid="main")])
    said = local.refusal("report", path)
    assert """line 2: this is no event, since its 'tid' is "main";""" in said
    (tmp_path / "noted.jsonl").write_text(f"// run 2\n{path.read_text()}")
    assert "no recording" in local.refusal("report", tmp_path / "noted.jsonl")
    assert "both read and written" in local.refusal("report", path, "-o", path, status=2)
