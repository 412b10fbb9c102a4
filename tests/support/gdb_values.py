"""gdb's answer to expressions, in the shape of `print --json`. gdb runs this file itself."""

import importlib
import json
import math
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

VARIABLE = "EXPRESSIONS_FOR_GDB"
MARK = "answers: "


def ask_gdb(program: str, pid: int, language: str, expressions: Sequence[str]) -> Any:
    """For each, {"type", "address", "value"}, as the main thread has it."""
    result = subprocess.run(
        [program, "-nx", "-batch", "-iex", "set auto-load python-scripts off"]
        + ["-p", str(pid), "-ex", f"set language {language}", "-x", __file__],
        env={**os.environ, VARIABLE: json.dumps(expressions), "DEBUGINFOD_URLS": ""},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert MARK in result.stdout, result.stderr
    return json.loads(result.stdout.split(MARK)[1].splitlines()[0])


def _members(gdb: Any, value: Any) -> dict[str, Any]:
    members = {}
    for field in value.type.strip_typedefs().fields():
        if field.name and hasattr(field, "bitpos"):
            members[field.name] = _convert(gdb, value[field])
        elif not field.name:
            members.update(_members(gdb, value[field]))
    return members


def _convert(gdb: Any, value: Any) -> Any:
    bare = value.type.strip_typedefs()
    if bare.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return _members(gdb, value)
    if bare.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY):
        is_text = bare.target().strip_typedefs().name == "char"
        if is_text and (bare.code == gdb.TYPE_CODE_ARRAY or int(value)):
            return value.string()
        if bare.code == gdb.TYPE_CODE_PTR:
            return hex(int(value))
        return [_convert(gdb, value[i]) for i in range(bare.range()[1] + 1)]
    if bare.code == gdb.TYPE_CODE_ENUM:
        text = str(value).strip("()").split("::")[-1]
        return int(text) if text.isdigit() else text
    if bare.code == gdb.TYPE_CODE_FLT:
        return float(value) if math.isfinite(float(value)) else str(value)
    return bool(value) if bare.code == gdb.TYPE_CODE_BOOL else int(value)


def _answer(gdb: Any, expression: str) -> dict[str, Any]:
    value = gdb.parse_and_eval(expression)
    address = None if value.address is None else hex(int(value.address))
    return {"type": str(value.type), "address": address, "value": _convert(gdb, value)}


def _answer_all(gdb: Any) -> None:
    gdb.execute("thread 1", to_string=True)
    print(MARK + json.dumps([_answer(gdb, each) for each in json.loads(os.environ[VARIABLE])]))


if __name__ == "__main__" and "gdb" in sys.modules:
    _answer_all(importlib.import_module("gdb"))
