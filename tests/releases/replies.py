"""The keys of JSON results, and the types of their values, from commands on a real process."""

import json
import re
from pathlib import Path
from typing import Any

from releases.facts import ANY, Facts
from releases.words import in_sources
from support.cli import Cli
from support.daemon import Daemon
from support.loading import marker
from support.merged import as_lsf_rank
from support.process import NO_SUCH_PID, Argument, Start, ready, wait_until
from support.workspace import Workspace

TYPES = {dict: "object", list: "array", str: "string", bool: "bool", int: "number", float: "number"}
# What some machines have and others lack.
VARYING = re.compile(r"(incomplete|causes|notes|gpu\.\w+)\[\]|\.cgroup\.|\.cores?\b")


class Scene:
    """Two ranks of a job, each with something for every command to find."""

    def __init__(self, workspace: Workspace, start: Start) -> None:
        self.workspace = workspace
        self.cli = Cli(workspace.lateattach)
        self.program = workspace.program("api/scene", "-pthread")
        launchers = (as_lsf_rank("sample", rank, 2) for rank in range(2))
        self.pids = [ready(start(*launcher, self.program)).pid for launcher in launchers]
        for pid in self.pids:
            wait_until(lambda: len(self.cli.json("stacks", pid)["deadlocks"]), "threads deadlock")

    def many(self, verb: str, *words: Argument) -> Any:
        """Of both, and of a process that is not there."""
        result = self.cli.run(verb, "-p", ",".join(map(str, [*self.pids, NO_SUCH_PID])), *words)
        assert result.returncode == 3, result.stderr
        return json.loads(result.stdout)


def add_keys(facts: Facts, path: str, value: Any) -> None:
    if VARYING.search(path):
        return
    if facts.get(path, ANY) == ANY:
        facts[path] = TYPES.get(type(value), ANY)
    if isinstance(value, dict):
        for key, member in value.items():
            add_keys(facts, f"{path}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            add_keys(facts, f"{path}[]", item)


def of_reports(cli: Cli, samples: Path, scratch: Path) -> dict[str, Any]:
    profile, speedscope = samples / "heap.pb.gz", scratch / "heap.speedscope.json"
    cli.ok("report", profile, "-o", speedscope)
    return {
        "report of a trace": cli.json("report", samples / "trace.jsonl"),
        "report of a profile": cli.json("report", profile),
        "report --callers": cli.json("report", profile, "--callers=allocate"),
        "report --diff": cli.json("report", profile, "--diff", profile),
        "report --by": cli.json("report", profile, "--by=task"),
        **{
            f"report --diff of {name}": cli.json("report", samples / name, "--diff", samples / name)
            for name in ("stacks.json", "inspect.json")
        },
        "speedscope": json.loads(speedscope.read_text()),
    }


def of_socket(daemon: Daemon, pid: int) -> dict[str, Any]:
    """What frames a stream's events, which no command shows."""
    stream = daemon.call("Watch", pid=pid, via="snapshots", persist=True)["id"]
    subscriber, beginning = daemon.stream("Subscribe", id=stream)
    daemon.call("End", id=stream)
    return {"Subscribe": beginning, "the end of a stream": subscriber.end()}


def of_all(scene: Scene, daemon: Daemon, samples: Path) -> Facts:
    cli, pid = scene.cli, scene.pids[0]
    replies = {
        "load": cli.json("load", pid, marker(scene.workspace)),
        "attach --keep": cli.json("attach", pid, "--tool=events", "--keep"),
        **{verb: cli.json(verb, pid) for verb in ("inspect", "ps", "bindings", "probes", "stacks")},
        "detach": cli.json("detach", pid),
        "doctor": json.loads(cli.run("doctor", pid, "--json").stdout),
        "print": cli.json("print", pid, "order"),
        "print of TLS": cli.json("print", pid, "visits"),
        "print --where": cli.json("print", pid, "&order", "--where"),
        "print --dump": cli.json("print", pid, "&order", "--dump=4"),
        "many": scene.many("print", "order", "--json"),
        "merged stacks": scene.many("stacks", "--json"),
        "merged inspect": scene.many("inspect", "--json"),
        "attach --persist": (stream := daemon.cli.json("attach", pid, "-t", "events", "--persist")),
        "list": daemon.cli.json("list"),
        "end": daemon.cli.json("end", stream["id"]),
        **of_socket(daemon, pid),
        **of_reports(cli, samples, scene.workspace.scratch()),
    }
    facts: Facts = {}
    for name, reply in replies.items():
        add_keys(facts, f"{name}: ", reply)
    # Some keys take a GPU, say, to appear.
    folders = "daemon/service", "cli/merge", "cli/labels", "profile"
    for key in in_sources(r'(?:json_add\(\s*[^,()]+|writer),\s*"(\w+)"', *folders):
        facts[f"somewhere: {key}"] = ""
    return facts
