"""A launcher for the test cluster's nodes, with the bad habits of real ones.

    stand_in.py HABIT COMMAND...
    stand_in.py jobs|exec ...       as flux, after its manual

$NODES is JSON: from each node's name to the words that run a command there.
"""

import json
import os
import select
import subprocess
import sys
import threading
from typing import IO

NODES: dict[str, list[str]] = json.loads(os.environ["NODES"])
FLUX_JOB = "f2Ab"


def broadcast(inputs: list[IO[bytes]]) -> None:
    while data := os.read(0, 4096):
        for pipe in inputs:
            try:
                pipe.write(data)
            except BrokenPipeError:
                continue
    for pipe in inputs:
        pipe.close()


def dress(habit: str, name: str, number: int, line: bytes) -> bytes:
    if habit == "chatty":
        return b"\x1b[1m\xff\0 @lateattach: Welcome\n" + f"{name}: ".encode() + line + b"\r\n"
    if habit == "garbling" and name == "n2" and number == 3:
        return line[:100] + line[100:].swapcase() + b"\n"
    return line + b"\n"


def launch(habit: str, names: list[str], command: list[str]) -> int:
    stdin = subprocess.DEVNULL if habit == "mute" else subprocess.PIPE
    # As ssh does.
    words = ["sh", "-c", " ".join(command)] if habit == "chatty" else command
    children = [
        subprocess.Popen([*NODES[name], *words], stdin=stdin, stdout=subprocess.PIPE, bufsize=0)
        for name in names
    ]
    inputs = [child.stdin for child in children if child.stdin]
    threading.Thread(target=broadcast, args=[inputs], daemon=True).start()
    outputs = {child.stdout: name for child, name in zip(children, names) if child.stdout}
    unread, counts = dict.fromkeys(outputs, b""), dict.fromkeys(outputs, 0)
    while outputs:
        for pipe in select.select(list(outputs), [], [])[0]:
            data = pipe.read(1024)
            if habit == "blocks":
                os.write(1, data)
            else:
                *lines, unread[pipe] = (unread[pipe] + data).split(b"\n")
                for line in lines:
                    counts[pipe] += 1
                    os.write(1, dress(habit, outputs[pipe], counts[pipe], line))
            if not data:
                del outputs[pipe]
    return max(child.wait() for child in children)


def flux_jobs(words: list[str]) -> int:
    assert words[:-1] == ["--no-header", "--format={id.f58} {state} {nodelist}", "--"]
    if words[-1] != FLUX_JOB:
        sys.exit(f"JobID {words[-1]} unknown")
    print(FLUX_JOB, "RUN", "n[1-2]")
    return 0


def flux_exec(words: list[str]) -> int:
    options = {}
    while words[0].startswith("--"):
        key, value = words.pop(0).split("=")
        options[key] = value
    assert options.keys() <= {"--jobid", "--rank", "--dir"} and options["--jobid"] == FLUX_JOB
    ranks = options.get("--rank", "0,1").split(",")
    return launch("", [list(NODES)[int(rank)] for rank in ranks], words)


if __name__ == "__main__":
    first, *rest = sys.argv[1:]
    verb = {"jobs": flux_jobs, "exec": flux_exec}.get(first)
    sys.exit(verb(rest) if verb else launch(first, list(NODES), rest))
