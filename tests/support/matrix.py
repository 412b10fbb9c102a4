"""The pytest plugin behind `./dev matrix`: it keeps the tests that run on each glibc, and sums up
their outcomes in a table."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from support.glibc import STRIPPED, VERSIONS, find_sysroot, release_of

# The first word of a test file's name is its column, unless the name begins as one of these.
COUNTED_UNDER = {
    "inspect": ("bindings", "memory", "demangle", "runtimes", "doctor"),
    "load": ("hostile", "unsafe"),
    "attach": ("attached", "detach", "replay", "tools", "isolation", "order",
               "each", "global", "probes", "entries"),
    "wrapping": ("loader_hooks",),
    "print": ("shell",),
    "run": ("follow", "phases"),
}
NOT_SHOWN = ("loader",)  # These reproduce glibc's own faults.
FIRST_COLUMNS = ("inspect", "load", "attach", "watch")
TABLE = re.compile(r"^\| glibc +\| inspect .*\n(\|.*\n)+", re.MULTILINE)

outcomes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--renew-table", type=Path, help="if all pass, put the table in this page")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("matrix") and "host" in metafunc.fixturenames:
        stripped = [name for name in VERSIONS if name.endswith(STRIPPED)]
        metafunc.parametrize("host", stripped, indirect=True)


def glibc_of(item: pytest.Item) -> str | None:
    parameters: dict[str, Any] = item.callspec.params if hasattr(item, "callspec") else {}
    name: str | None = parameters.get("glibc") or parameters.get("host")
    return name


def column_of(item: pytest.Item) -> str:
    name = item.path.stem.removeprefix("test_")
    columns = (column for column, starts in COUNTED_UNDER.items() if name.startswith(starts))
    return next(columns, name.split("_")[0])


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not glibc_of(item)])
    items[:] = filter(glibc_of, items)
    # Neighbours then share their compiled programs.
    items.sort(key=lambda item: VERSIONS.index(str(glibc_of(item))))
    for item in items:
        item.user_properties.append(("cell", (glibc_of(item), column_of(item))))


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    cell: Any = dict(report.user_properties).get("cell")
    if cell and (report.when == "call" or not report.passed):
        outcomes[cell[0], cell[1]][report.outcome] += 1


def describe(counts: Counter[str]) -> str:
    others = [f"{counts[kind]} {kind}" for kind in ("failed", "skipped") if counts[kind]]
    return ", ".join([str(counts["passed"]), *others]) if counts else "-"


def label(name: str) -> str:
    sysroot = find_sysroot(name.removesuffix(STRIPPED))
    release = release_of(sysroot) if sysroot else name
    return release + (", stripped" if name.endswith(STRIPPED) else "")


def draw_table() -> str:
    others = {column for _, column in outcomes} - {*FIRST_COLUMNS, *NOT_SHOWN}
    headings = [*FIRST_COLUMNS, *sorted(others, key=lambda each: (each == "containers", each))]
    rows = [["glibc", *headings]]
    for name in VERSIONS:
        rows.append([label(name), *(describe(outcomes[name, column]) for column in headings)])
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def pytest_terminal_summary(terminalreporter: Any, exitstatus: int, config: pytest.Config) -> None:
    table = draw_table()
    terminalreporter.write(f"\nTests passed:\n\n{table}\n")
    page = config.getoption("renew_table")
    if page and exitstatus == pytest.ExitCode.OK:
        text, count = TABLE.subn(table, page.read_text())
        assert count == 1, f"{page} must hold one table of glibcs"
        page.write_text(text)
