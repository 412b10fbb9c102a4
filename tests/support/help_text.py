"""What the programs say of themselves in --help."""

import re
import subprocess
from pathlib import Path

from support.manual import without_comment


def help_of(prefix: Path, command: str) -> str:
    program, *words = command.split()
    return subprocess.check_output([prefix / "bin" / program, *words, "--help"], text=True)


def verbs(prefix: Path) -> list[str]:
    section = help_of(prefix, "lateattach").split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in section.splitlines()]


def commands(prefix: Path) -> list[str]:
    return [*(f"lateattach {verb}" for verb in verbs(prefix)), "lateattachd"]


def options(prefix: Path, command: str) -> dict[str, str]:
    """Each long option, with the rest of its line, and any that continues it."""
    text = re.sub(r",\n {20,}", ", ", help_of(prefix, command))
    found = dict(re.findall(r"^ +(?:-\w, )?(--[\w-]+) *(.*)", text, re.M))
    assert "--help" in found
    return found


def examples(prefix: Path, command: str) -> list[str]:
    section = help_of(prefix, command).split("\nExamples:\n")[1].split("\n\n")[0]
    return [without_comment(line) for line in section.splitlines()]
