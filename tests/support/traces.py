"""Trace files, through readers that are not ours."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from support.cli import TIMEOUT_S, Cli
from support.events import json_lines
from support.needs import require

EXTENSIONS = ["ctf", "pftrace", "jsonl"]
# As much of Perfetto's messages as the tests look at.
PERFETTO_SCHEMA = """
syntax = "proto2";
message Trace { repeated Packet packet = 1; }
message Packet { optional uint64 time = 8; optional Event event = 11; }
message Tracks { repeated Described packet = 1; }
message Described { optional Track track = 60; }
message Track { optional string title = 2; optional Task of = 3; optional Task on = 4; }
message Task { optional string thread = 5; optional string process = 6; }
message Event {
  optional uint32 type = 9; optional uint64 track = 11;
  optional string kind = 22; optional string name = 23;
}
"""


def output_of(*command: str | Path, **options: Any) -> str:
    words = [require(str(command[0])), *command[1:]]
    result = subprocess.run(words, capture_output=True, timeout=TIMEOUT_S, **options)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return str(result.stdout, "utf-8")


def babeltrace(*paths: Path) -> list[tuple[int, str, str]]:
    """Each event's time since 1970, its name, and the rest."""
    text = output_of("babeltrace2", "--clock-seconds", "--no-delta", *paths)
    found = re.findall(r"^\[(\d+)\.(\d+)\] (?:\S+ )?([\w:]+): (.*)", text, re.MULTILINE)
    assert len(found) == text.count("\n")
    return [(int(whole + part), name, rest) for whole, part, name, rest in found]


def decoded(path: Path, type: str) -> str:
    (path.parent / "schema.proto").write_text(PERFETTO_SCHEMA)
    with path.open("rb") as file:
        return output_of("protoc", f"--decode={type}", "schema.proto", stdin=file, cwd=path.parent)


def track_names(path: Path) -> set[tuple[str, str]]:
    return set(re.findall(r'(title|thread|process): "(.*)"', decoded(path, "Tracks")))


def track_events(path: Path) -> list[dict[str, Any]]:
    text = decoded(path, "Trace")
    packets = [
        {key: int(value) if value.isdigit() else value[1:-1] for key, value in found}
        for packet in text.split("packet {\n")
        if (found := re.findall(r"^ +([a-z]+): (.*)", packet, re.MULTILINE))
    ]
    return packets


def kinds(path: Path) -> Counter[str]:
    if path.suffix == ".ctf":
        return Counter(name for _, name, _ in babeltrace(path))
    if path.suffix == ".pftrace":
        return Counter(event["kind"] for event in track_events(path) if "kind" in event)
    return Counter(event["event"] for event in json_lines(path.read_text()))


def read_back(cli: Cli, *paths: Path) -> list[dict[str, Any]]:
    """By our own reader."""
    events = json_lines(cli.ok("report", *paths, "--format", "jsonl"))
    assert events[0].pop("trace")["version"] == 1
    return events


def size_of(path: Path) -> int:
    files = path.glob("stream_*") if path.is_dir() else [path] if path.exists() else []
    return sum(file.stat().st_size for file in files)


def make_event(kind: str, time_ns: int | None, **fields: Any) -> dict[str, Any]:
    return {"time_ns": time_ns, "pid": 7, "event": kind, "replayed": False, "id": None, **fields}


def write_events(path: Path, events: list[dict[str, Any]], **header: Any) -> Path:
    """Numbers them, too."""
    for seq, event in enumerate(events, 1):
        event["seq"] = seq
    lines = [{**events[0], "trace": {"version": 1, **header}}, *events[1:]]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path
