"""Clients that stream events, and the rules that every stream must follow."""

import json
import signal
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from support.process import Process

Event = dict[str, Any]

BIRTH_OF = {
    "namespace_destroy": "namespace_create",
    "library_unload": "library_load",
    "key_delete": "key_create",
    "thread_exit": "thread_start",
    "runtime_fini": "runtime_init",
    "role_drop": "role_take",
    "object_destroy": "object_create",
    "gpu_agent_end": "gpu_agent",
    "gpu_queue_destroy": "gpu_queue_create",
    "gpu_code_unload": "gpu_code_load",
    "gpu_free": "gpu_alloc",
}
STEP_BEFORE = {"library_init_begin": None, "library_init_end": "library_init_begin"}
# What the process calls an object. No two that are alive at once may share it.
NAME_OF: dict[str, Callable[[Event], object]] = {
    "namespace_create": lambda event: event["namespace"],
    "library_load": lambda event: (event["namespace"], event["bias"]),
    "tls_module": lambda event: event["module"],
    "key_create": lambda event: event["key"],
    "thread_start": lambda event: event["tid"] or event["pthread"],
    "gpu_agent": lambda event: event["handle"],
    "gpu_queue_create": lambda event: event["handle"],
    "gpu_code_load": lambda event: event["address"],
    "gpu_alloc": lambda event: event["address"],
    "runtime_init": lambda event: (event["name"], event["library"]),
    "role_take": lambda event: event["tid"],
    "object_create": lambda event: (event["runtime"], event["handle"]),
}


def select(events: Iterable[Event], kind: str, **fields: object) -> list[Event]:
    return [e for e in events if e["event"] == kind and fields.items() <= e.items()]


def kinds(events: Iterable[Event]) -> list[str]:
    return [event["event"] for event in events]


def logs(events: list[Event]) -> list[str]:
    return [event["message"] for event in select(events, "log")]


def records(events: list[Event], name: str, **fields: object) -> list[dict[str, Any]]:
    """The fields of the tools' own records of that name."""
    found = [event["fields"] for event in select(events, "record", name=name)]
    return [each for each in found if fields.items() <= each.items()]


def json_lines(text: str) -> list[Event]:
    """The whole lines that are there so far."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def read_events(path: Path) -> list[Event]:
    events = json_lines(path.read_text())
    for due, event in enumerate(events, 1):
        assert event["seq"] == due, f"{path}: event {due} is missing before {event}"
    return events


def living(events: list[Event]) -> list[Event]:
    """The births of what is alive after one tool's whole stream, which must be in causal order."""
    alive: dict[int, Event] = {}
    names: dict[tuple[str, object], int] = {}
    seen: set[int] = set()
    steps: dict[int, str] = {}
    replaying = True

    def bury(birth: Event) -> None:
        del alive[birth["id"]], names[birth["event"], NAME_OF[birth["event"]](birth)]

    for event in events:
        kind = event["event"]
        assert kind != "lost", event
        if kind == "replay_end":
            assert replaying and event["incomplete"] == [], event
            replaying = False
        elif kind in NAME_OF:
            name = kind, NAME_OF[kind](event)
            assert event["replayed"] == replaying, event
            assert event["id"] not in seen and name not in names, event
            if kind == "library_load":
                assert ("namespace_create", event["namespace"]) in names, event
            if kind in ("tls_module", "runtime_init"):
                assert event["library"] in alive, event
            if kind in ("role_take", "object_create"):
                assert event["runtime"] in alive, event
            alive[event["id"]], names[name] = event, event["id"]
            seen.add(event["id"])
        elif kind in ("library_init_begin", "library_init_end"):
            assert event["replayed"] == replaying and event["id"] in alive, event
            assert steps.get(event["id"]) == STEP_BEFORE[kind], event
            steps[event["id"]] = kind
        elif kind in BIRTH_OF:
            assert not replaying and not event["replayed"] and event["id"] in alive, event
            birth = alive[event["id"]]
            assert birth["event"] == BIRTH_OF[kind], event
            bury(birth)
            if kind == "library_unload":
                assert not select(alive.values(), "runtime_init", library=event["id"]), event
                for module in select(alive.values(), "tls_module", library=event["id"]):
                    bury(module)
            if kind == "runtime_fini":
                assert not [each for each in alive.values() if each.get("runtime") == event["id"]]
            if kind == "thread_exit":
                assert ("role_take", event["tid"]) not in names, event
            if kind == "namespace_destroy":
                assert not select(alive.values(), "library_load", namespace=event["namespace"])
    assert not replaying
    return list(alive.values())


def living_after_loss(events: list[Event]) -> list[Event]:
    """As living(), taking each later replay for live events."""
    cut = kinds(events).index("replay_end") + 1
    marks = "lost", "replay_end"
    later = [event | {"replayed": False} for event in events[cut:] if event["event"] not in marks]
    return living(events[:cut] + later)


def assert_same_as_inspect(
    births: list[Event], snapshot: Any, with_keys: bool = True, with_threads: bool = True
) -> None:
    """The snapshot must have been taken while the tool ran, and the births must include ours."""

    def column(kind: str, *keys: str) -> list[tuple[object, ...]]:
        return [tuple(event[key] for key in keys) for event in select(births, kind)]

    assert sorted(column("namespace_create", "namespace")) == [
        (space["id"],) for space in snapshot["namespaces"]
    ]
    for space in snapshot["namespaces"]:
        assert [
            (event["path"], event["bias"], event["build_id"])
            for event in select(births, "library_load", namespace=space["id"])
        ] == [(each["path"], each["bias"], each["build_id"]) for each in space["libraries"]]
    assert sorted(column("tls_module", "module", "size")) == sorted(
        (module["module"], module["size"]) for module in snapshot["tls"]["modules"]
    )
    assert not with_keys or sorted(column("key_create", "key", "destructor")) == sorted(
        (key["key"], key["destructor"]) for key in snapshot["keys"] if key["namespace"] == 0
    )
    assert not with_threads or sorted(column("thread_start", "tid", "pthread", "role")) == sorted(
        (thread["tid"], thread["pthread"], thread["role"]) for thread in snapshot["threads"]
    )


class Client:
    """A running `attach --json`."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.events: list[Event] = []

    def read(self) -> Event:
        event: Event = json.loads(self.process.read_line())
        assert not self.events or event["seq"] == self.events[-1]["seq"] + 1, event
        self.events.append(event)
        return event

    def until(self, kind: str, **fields: object) -> Event:
        while not select([self.read()], kind, **fields):
            continue
        return self.events[-1]

    def rest(self) -> list[Event]:
        """Reads until the client ends, which it must do with success. Returns all its events."""
        try:
            while True:
                self.read()
        except EOFError:
            assert self.process.wait() == 0
            return self.events

    def live(self) -> list[Event]:
        """What it has read since replay_end."""
        return self.events[kinds(self.events).index("replay_end") + 1:]

    def detach(self) -> list[Event]:
        self.process.popen.send_signal(signal.SIGINT)
        return self.rest()


Attach = Callable[..., Client]
