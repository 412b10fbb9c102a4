"""Holds each #include to the two tables of folders in docs/architecture.md."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ENGINE = "libattach/"
Rules = dict[str, list[str]]  # From a folder to what its files may include.


def rows(page: str, heading: str) -> Iterator[list[list[str]]]:
    """Of the table that begins so: for each cell, the paths that it names."""
    table = page[page.index(f"\n| {heading} | Job |"):].strip().split("\n\n")[0]
    for line in table.splitlines()[2:]:
        yield [re.findall(r"`([\w.]+/[\w./]*)`", cell) for cell in line.strip("|").split("|")]


def read_rules(page: str) -> Rules:
    rules = {folder: row[0] + row[-1] for row in rows(page, "Folder") for folder in row[0]}
    above = [each for each in rules.pop(ENGINE) if each != ENGINE]
    for row in rows(page, f"`{ENGINE}`"):
        topics = [ENGINE + topic for topic in row[0]]
        above = above + topics
        rules = dict.fromkeys(topics, above) | rules
    return rules


def included(file: Path) -> Iterator[tuple[int, str]]:
    """Ours alone. A port's headers go by their bare names, and are for the build to find."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if found := re.match(r'#\s*include [<"](.+?)[>"]', line):
            for directory in file.parent, Path(), *Path().glob("*/include"):
                if (directory / found[1]).is_file():
                    yield number, os.path.normpath(directory / found[1])
                    break


def as_in_tables(path: str) -> str:
    path = re.sub(r"^arch/\w+/", "arch/CPU/", path)
    return re.sub(r"^runtimes/\w+/", "runtimes/NAME/", path)


def faults(file: Path, rules: Rules) -> Iterator[str]:
    path = as_in_tables(str(file))
    folder = max((each for each in rules if path.startswith(each)), key=len, default=None)
    if not folder:
        yield f"{file}: its folder has no row"
        return
    for number, header in included(file):
        if not as_in_tables(header).startswith(tuple(rules[folder])):
            yield f"{file}:{number}: {folder} may not use {header}"


def main() -> None:
    rules = read_rules(Path("docs/architecture.md").read_text())
    files = [Path(name) for name in sys.argv[1:] if not name.startswith("tests/")]
    found = [fault for file in files for fault in faults(file, rules)]
    if found:
        sys.exit("\n".join([*found, "see the tables of folders in docs/architecture.md"]))


if __name__ == "__main__":
    main()
