"""A small file of each stored format, with nothing in it of the machine that made it."""

import gzip
import json
import re
import socket
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from releases.abi import of_wire
from releases.facts import Facts
from releases.replies import Scene
from support.cli import Cli
from support.daemon import Daemon
from support.events import read_events
from support.process import NO_SUCH_PID, NOBODY

TRACES = "trace.jsonl", "trace.ctf", "trace.pftrace"
PROFILES = "heap.pb.gz", "heap.folded"
MERGED = "stacks.json", "inspect.json"
PPROF_STRING = 6 << 3 | 2  # The tag of an entry in its string table.

RULE = """\
[Rule]
Version=1

[Match]
Executable=/opt/example/bin/*
Name=example
User=0
Cgroup=/example.slice
Unit=example.service

[Attach]
Tool=events:only=library+thread
Exact=yes
Isolate=yes
AssumeSeccompOK=yes
"""

Scrub = Callable[[str], str]


def scrubber(scene: Scene) -> Scrub:
    [target] = scene.cli.json("ps", scene.pids[0])["targets"]
    names = {target["origin"][key]: f"{key}1" for key in ("host", "job", "pod", "container")}
    names[socket.gethostname()] = "host1"
    return lambda text: names.get(text) or re.sub(r"(?<![\w.])/([^/\s]+/)+", "/opt/example/", text)


def scrub_json(value: Any, scrub: Scrub) -> Any:
    if isinstance(value, dict):
        return {key: scrub_json(member, scrub) for key, member in value.items()}
    if isinstance(value, list):
        return [scrub_json(item, scrub) for item in value]
    return scrub(value) if isinstance(value, str) else value


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def scrub_pprof(data: bytes, scrub: Scrub) -> bytes:
    """Each field at the top of a profile is a number, or has its length in front."""
    at, result = 0, b""
    while at < len(data):
        tag, number, shift = data[at], 0, 0
        while at := at + 1:
            number, shift = number | (data[at] & 127) << shift, shift + 7
            if data[at] < 128:
                break
        body = data[at + 1:at + 1 + number] if tag & 7 == 2 else b""
        at += 1 + len(body)
        if tag == PPROF_STRING:
            body = scrub(body.decode()).encode()
            number = len(body)
        result += bytes([tag]) + varint(number) + body
    return result


def model_events() -> list[dict[str, Any]]:
    """One of each kind with a different value in each field, and a replayed one with unknowns."""
    events: dict[str, dict[str, Any]] = {}
    for name, type in of_wire().items():
        if match := re.fullmatch(r"event (\w+)\.(\w+)", name):
            seq = len(events) + 1
            head = dict(seq=seq, time_ns=seq * 1000, pid=7, event=match[1], replayed=False, id=seq)
            n = len(event := events.setdefault(match[1], head))
            values = {"int": n, "address": hex(n << 12), "string": match[2], "real": n / 4}
            event[match[2]] = values[type.split()[0]]
    gaps = [{"part": "replay", "reason": "text"}]
    events["replay_end"] |= {"incomplete": gaps, "gpu": {"hsa": {"agents": "complete"}}}
    events["record"] |= {"tool": "mine", "fields": {"count": 1, "at": "0x10", "text": "a"}}
    replayed = dict(seq=len(events) + 1, time_ns=None, replayed=True, ours=True, build_id=None)
    first, *rest = *events.values(), events["library_load"] | replayed | {"namespace": None}
    boot = "00000000-0000-4000-8000-000000000001"
    return [first | {"trace": {"version": 1, "boot_id": boot, "epoch_offset_ns": 1000}}, *rest]


def start_time(pid: int) -> int:
    """As version 1 of a saved stream has it. A daemon that hashed otherwise would drop them all."""
    value = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes()
    for word in struct.unpack("=8Q", boot.ljust(64, b"\0")):
        value = ((value ^ word) * 0x9E3779B97F4A7C15 + 1) % 2**64
        value ^= value >> 32
    return value >> 1 | 1


def saved_stream(daemon: Daemon, pid: int) -> Path:
    reply = daemon.call("Attach", pid=pid, tools=["events"], persist=True)
    return daemon.state / f"{reply['id']}.json"


def make(scene: Scene, daemon: Daemon, samples: Path) -> None:
    cli, scratch, scrub = scene.cli, scene.workspace.scratch(), scrubber(scene)
    model, heap = scratch / "model.jsonl", scratch / "heap.pb.gz"
    model.write_text("".join(f"{json.dumps(event)}\n" for event in model_events()))
    for name in TRACES:
        cli.ok("report", model, "-o", samples / name)
    assert read_events(samples / "trace.jsonl") == read_events(model)

    cli.ok("heap", "--label=task=sample", "-o", heap, "--", scene.program, "allocate")
    plain = scrub_pprof(gzip.decompress(heap.read_bytes()), scrub)
    (samples / "heap.pb.gz").write_bytes(gzip.compress(plain, mtime=0))
    cli.ok("report", samples / "heap.pb.gz", "--value=alloc_space", "-o", samples / "heap.folded")

    for name in MERGED:
        view = scrub_json(scene.many(Path(name).stem, "--json"), scrub)
        (samples / name).write_text(f"{json.dumps(view)}\n")

    (samples / "rule.conf").write_text(RULE)
    saved = json.loads(saved_stream(daemon, scene.pids[0]).read_text())
    daemon.call("End", id=saved["id"])
    saved |= {"pid": NO_SUCH_PID, "start_time": 1, "generation": 2}
    saved["parameters"]["pid"] = NO_SUCH_PID
    for key in "uids", "gids":
        saved["owner"][key] = [NOBODY for _ in saved["owner"][key]]
    saved["owner"] |= {"groups": [], "capabilities": 0}
    (samples / "stream.json").write_text(f"{json.dumps(saved)}\n")
    (samples / "last-id").write_text("41\n")


def totals(cli: Cli, samples: Path) -> Facts:
    facts = {}
    for name in TRACES:
        for kind, count in cli.json("report", samples / name)["kinds"].items():
            facts[f"{name}: {kind}"] = str(count)
    for name in PROFILES:
        for type in cli.json("report", samples / name)["types"]:
            view = cli.json("report", samples / name, "--value", type["type"])
            facts[f"{name}: {type['type']}"] = f"{view['total']} in {view['entry_count']} functions"
    return facts
