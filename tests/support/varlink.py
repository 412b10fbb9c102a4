"""A connection to the daemon's socket, with no help from our own client."""

import json
import socket
import struct
from pathlib import Path
from typing import Any

from support.events import Event, select
from support.process import DEADLINE_S

INTERFACE = "io.lateattach"


class Refusal(Exception):
    """An error reply. `name` is its last part, such as NoProcess."""

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply)
        self.error: str = reply["error"]
        self.name = self.error.rpartition(".")[2]
        self.parameters: dict[str, Any] = reply.get("parameters", {})


def encode(method: str, more: bool = False, **parameters: object) -> bytes:
    """A method with no dot in its name is one of ours."""
    name = method if "." in method else f"{INTERFACE}.{method}"
    request: dict[str, object] = {"method": name, "parameters": parameters}
    if more:
        request["more"] = True
    return json.dumps(request, default=str).encode() + b"\0"


class Connection:
    def __init__(self, to: Path | socket.socket) -> None:
        """A socket must be connected already."""
        self.socket = socket.socket(socket.AF_UNIX) if isinstance(to, Path) else to
        try:
            if isinstance(to, Path):
                self.socket.connect(str(to))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(DEADLINE_S)
        self._unread = b""
        self.events: list[Event] = []

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def listener_pid(self) -> int:
        credentials = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])

    def send(self, method: str, more: bool = False, **parameters: object) -> None:
        self.socket.sendall(encode(method, more, **parameters))

    def receive(self) -> dict[str, Any]:
        """The next whole message. Raises EOFError once the daemon has hung up."""
        while b"\0" not in self._unread:
            try:
                data = self.socket.recv(16384)
            except ConnectionResetError:
                data = b""
            if not data:
                raise EOFError("the daemon hung up")
            self._unread += data
        message, self._unread = self._unread.split(b"\0", 1)
        return dict(json.loads(message))

    def reply(self) -> Any:
        """The parameters of the next message. Raises Refusal for an error."""
        message = self.receive()
        if "error" in message:
            raise Refusal(message)
        return message["parameters"]

    def call(self, method: str, more: bool = False, **parameters: object) -> Any:
        self.send(method, more, **parameters)
        return self.reply()

    def read(self) -> Event:
        self.events.append(self.reply()["event"])
        return self.events[-1]

    def until(self, kind: str, **fields: object) -> Event:
        while not select([self.read()], kind, **fields):
            continue
        return self.events[-1]

    def end(self) -> dict[str, Any]:
        """Reads the rest of a stream into `events`, and returns how it ended."""
        while "end" not in (reply := self.reply()):
            self.events.append(reply["event"])
        return dict(reply["end"])
