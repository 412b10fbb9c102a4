"""Reading what `inspect --json` gives."""

import re
import subprocess
from pathlib import Path
from typing import Any


def build_id(path: str | Path) -> str | None:
    """The file's, for comparison."""
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    match = re.search(r"Build ID: (\w+)", notes)
    return match[1] if match else None


def libraries(snapshot: Any) -> list[Any]:
    return [library for space in snapshot["namespaces"] for library in space["libraries"]]


def library_at(snapshot: Any, path: object) -> Any:
    (found,) = [library for library in libraries(snapshot) if library["path"] == str(path)]
    return found


def threads_by_id(snapshot: Any) -> dict[int, Any]:
    threads = {thread["tid"]: thread for thread in snapshot["threads"]}
    assert len(threads) == len(snapshot["threads"])
    return threads


def gaps(snapshot: Any) -> dict[str, str]:
    """The reasons under `incomplete`, by part."""
    reasons: dict[str, str] = {}
    for gap in snapshot["incomplete"]:
        reasons[gap["part"]] = f"{reasons.get(gap['part'], '')} {gap['reason']}"
    return reasons
