"""What users type: commands, options, variables, and the socket's methods."""

import re
from pathlib import Path

from releases.facts import Facts
from support.daemon import Daemon
from support.help_text import commands, help_of
from support.workspace import ROOT


def in_sources(pattern: str, *folders: str) -> set[str]:
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.c"))
    return {word for file in files for word in re.findall(pattern, file.read_text())}


def of_commands(prefix: Path) -> Facts:
    facts = {}
    for command in commands(prefix):
        lines = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( [A-Z])?", help_of(prefix, command), re.M)
        for letter, name, value in lines:
            facts[f"{command} {name}"] = "takes a value" if value else "is a switch"
            if letter:
                facts[f"{command} {letter}"] = name
    return facts


def of_interface(description: str) -> Facts:
    facts = {}
    pattern = r"^(method|error) (\w+)\((.*?)\)(?: -> \((.*)\))?$"
    for kind, name, parameters, reply in re.findall(pattern, description, re.M):
        taken, given = (dict(re.findall(r"(\w+): ([^,]+)", text)) for text in (parameters, reply))
        needed = sorted(key for key, type in taken.items() if not type.startswith("?"))
        facts[f"{kind} {name}"] = f"({', '.join(needed)})"
        facts |= {f"{kind} {name}({key})": type for key, type in taken.items()}
        facts |= {f"{kind} {name} -> {key}": type for key, type in given.items()}
    return facts


def of_all(prefix: Path, daemon: Daemon) -> Facts:
    reply = daemon.call("org.varlink.service.GetInterfaceDescription", interface="io.lateattach")
    facts = of_commands(prefix) | of_interface(reply["description"])
    for tool in prefix.rglob("lateattach/tools/*.so"):
        facts[f"tool {tool.stem}"] = ""
    for folder in (ROOT / "tools").glob("*/"):
        for key in in_sources(r'_option\(tool, "(\w+)"', f"tools/{folder.name}"):
            facts[f"tool option {folder.name}:{key}"] = ""
    for name in in_sources(r'getenv\("(LATEATTACH_(?!DEBUG_)\w+)"', "cli", "daemon", "libattach"):
        facts[f"variable {name}"] = ""
    return facts
