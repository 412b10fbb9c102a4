"""The demangler beside c++filt, and the places where its names are shown."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import pytest

from support.cli import Cli
from support.events import Attach, select
from support.glibc import Glibc
from support.loading import waiter
from support.needs import require
from support.process import Argument, Start, ready
from support.workspace import ROOT, TARGETS, Workspace

NO_PARAMETERS, NO_HASHES = 1, 2
CXXFILT_OPTIONS = {NO_PARAMETERS: "--no-params", NO_HASHES: "--no-verbose"}
MOST_STACK = 16 * 1024
FURTHER_FILES = os.environ.get("LATEATTACH_DEMANGLE_FILES", "").split()


def run(*command: Argument, lines: Iterable[str] = ()) -> str:
    text = "".join(f"{line}\n" for line in lines)
    return subprocess.check_output(list(map(str, command)), input=text, encoding="utf-8")


def build_flags(workspace: Workspace) -> list[str]:
    package = workspace.installed("lateattach-demangle.pc")
    flags = run("pkg-config", "--cflags", "--libs", package).split()
    return [*flags, f"-Wl,-rpath,{package.parents[1]}"]


def demangle(workspace: Workspace, symbols: list[str], flags: int = 0) -> list[str]:
    """Through the installed library alone."""
    program = workspace.program("demangle/filter", *build_flags(workspace))
    *names, stack = run(program, flags, lines=symbols).split("\n")[:-1]
    print(f"{stack} bytes of stack", end="; ")
    assert 0 < int(stack) <= MOST_STACK
    return names


def symbols_of(file: Argument) -> list[str]:
    listing = run("sh", "-c", 'nm "$0" 2>/dev/null; nm -D "$0" 2>/dev/null; true', file)
    return sorted(set(re.findall(r" (_[ZR]\S+)$", listing, re.M)))


def without_stray_commas(name: str) -> str:
    return re.sub(r"(?<=[<(]), |, (?=, )", "", name).replace("> >", ">>").replace("> >", ">>")


def without_parentheses(name: str) -> str:
    while (shorter := re.sub(r"\([^()]*\)", "", name)) != name:
        name = shorter
    return name


def with_characters(name: str) -> str:
    return re.sub(r"(?:(?<=::)_)?\$u([0-9a-f]+)\$", lambda code: chr(int(code[1], 16)), name)


def reason_for(symbol: str, theirs: str, ours: str) -> str:
    """Why they differ. docs/demangling.md explains each reason."""
    if theirs == ours:
        return "same"
    if theirs == symbol:
        return "c++filt gives up"
    if with_characters(theirs) == ours:
        return "Unicode"
    if theirs == re.sub(r"0x.([0-9a-f]{16,})", r"0x\1_", ours):
        return "128-bit constant"
    theirs, ours = without_stray_commas(theirs), without_stray_commas(ours)
    if theirs == ours:
        return "empty pack"
    is_in_template = ">(" in ours and ")::" in ours
    if is_in_template and without_parentheses(theirs) == without_parentheses(ours):
        return "parameter of another template"
    pytest.fail(f"{symbol}\nc++filt: {theirs}\n   ours: {ours}")


def compare(workspace: Workspace, symbols: list[str], flags: int = 0) -> Counter[str]:
    options = [option for flag, option in CXXFILT_OPTIONS.items() if flags & flag]
    theirs = run(require("c++filt"), "--no-recurse-limit", *options, lines=symbols).splitlines()
    ours = demangle(workspace, symbols, flags)
    assert len(symbols) == len(theirs) == len(ours)
    assert [symbol for symbol, name in zip(symbols, ours) if symbol == name] == []
    counts = Counter(map(reason_for, symbols, theirs, ours))
    print(f"{len(symbols)} symbols, flags {flags}: {dict(counts)}")
    return counts


def libstdcxx() -> str:
    return run(require("c++"), "-print-file-name=libstdc++.so.6").strip()


def libllvm() -> str:
    found = re.search(r"/\S+/libLLVM\S+", run("ldd", require("clang")))
    return found[0] if found else pytest.skip("clang does not use LLVM as a shared library")


@pytest.mark.parametrize("find", [libstdcxx, libllvm])
def test_every_symbol_of_a_library(workspace: Workspace, find: Callable[[], str]) -> None:
    symbols = symbols_of(find())
    assert len(symbols) > 5000
    for flags in (0, NO_PARAMETERS):
        assert compare(workspace, symbols, flags)["same"] >= 0.999 * len(symbols)


if FURTHER_FILES:

    @pytest.mark.parametrize("file", FURTHER_FILES)
    def test_every_symbol_of_a_further_file(workspace: Workspace, file: str) -> None:
        assert compare(workspace, symbols_of(file))["same"]


@pytest.mark.parametrize("scheme", ["legacy", "v0"])
def test_every_symbol_of_a_rust_program(workspace: Workspace, tmp_path: Path, scheme: str) -> None:
    # Whether legacy is still the default or v0 is stable yet depends on the version.
    choice = ["-Zunstable-options", f"-Csymbol-mangling-version={scheme}"]
    source, program = TARGETS / "demangle" / "shapes.rs", tmp_path / "shapes"
    run("env", "RUSTC_BOOTSTRAP=1", require("rustc"), *choice, "-o", program, source)
    symbols = symbols_of(program)
    own = [symbol for symbol in symbols if "6shapes" in symbol]
    assert len(own) > 10 and {symbol[:2] for symbol in own} == {"_R" if scheme == "v0" else "_Z"}
    assert any(name.endswith("::大小") for name in demangle(workspace, own, NO_HASHES))
    for flags in (0, NO_HASHES):
        assert set(compare(workspace, symbols, flags)) <= {"same", "Unicode"}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_corners_of_the_abi(workspace: Workspace, tmp_path: Path, compiler: str) -> None:
    source, output = TARGETS / "demangle" / "shapes.cc", tmp_path / "shapes.o"
    run(require(compiler), "-std=c++20", "-w", "-c", "-o", output, source)
    counts = compare(workspace, symbols_of(output))
    assert counts["same"] > 50 and set(counts) <= {"same", "c++filt gives up"}


def test_the_deepest_symbols_fit_the_promised_stack(workspace: Workspace) -> None:
    nestings = [
        *(("_Z1f", each, "i", "") for each in ("P", "A1_", "M1A", "Dp", "U1a", "PK")),
        ("_Z1f", "1AI", "i", "E"),
        ("_Z1f", "N1AI", "i", "E1BE"),
        ("_Z1f", "1AIJ", "i", "EE"),
        ("_Z1f", "PF", "i", "vE"),
        ("_Z1f", "PFv", "i", "E"),
        ("_Z1f", "N1AUl", "i", "E_E"),
        ("_Z1f", "N1Acv", "i", "E"),
        ("_Z1f", "DTcv", "i", "Li1EE"),
        ("_Z1f", "DTclsr1AI", "i", "EE1xEE"),
        ("_Z", "Z", "1f", "vE1g"),
        ("_Z", "Z1fI", "i", "EvT_E1g"),
        ("_Z", "Th1_", "1fv", ""),
        ("_R", "Nv", "Cu8gdel_5qa", "1a"),
        ("_R", "IC1a", "Cu8gdel_5qa", "E"),
        ("_R", "YDIC1a", "Cu8gdel_5qa", "EEL_C1a"),
    ]
    for start, opening, core, closing in nestings:
        symbols = [start + opening * n + core + closing * n for n in (*range(1, 260), 4000)]
        names = demangle(workspace, symbols)
        assert names[9] != symbols[9] and names[-1] == symbols[-1]


def test_the_library_needs_nothing(workspace: Workspace) -> None:
    """And so it can neither allocate nor lock."""
    library = workspace.installed("liblateattach-demangle.so")
    assert re.findall(r" [TU] (\w+)", run("nm", "-D", library)) == ["latt_demangle"]


def test_examples_in_the_manual(workspace: Workspace, tmp_path: Path) -> None:
    manual = (ROOT / "docs" / "demangling.md").read_text()
    symbols, names = zip(*re.findall(r"^\| `(_[ZR]\S+)` \| `(.*)` \|$", manual, re.M))
    assert demangle(workspace, list(symbols), NO_HASHES) == list(names)
    source = re.findall(r"```c\n(.*?)```", manual, re.S)
    run("cc", "-xc", "-", "-o", tmp_path / "names", *build_flags(workspace), lines=source)
    assert run(tmp_path / "names", symbols[0], "main") == "shop::Cashier::serve\nmain\n"


def test_from_a_tool(workspace: Workspace, glibc: Glibc, start: Start, attach: Attach) -> None:
    target = ready(start(glibc.program("load/waiter")))
    tool = workspace.library("tools/demangles")
    events = attach(target.pid, f"{tool}:symbol=_ZNSt6vectorIiSaIiEE9push_backERKi").detach()
    (log,) = select(events, "log")
    assert log["message"] == "std::vector<int, std::allocator<int> >::push_back"


def test_start_routines_and_destructors(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(workspace.program("demangle/mangled", "-pthread", "-O0")))
    snapshot = cli.json("inspect", target.pid)
    names = [thread["start_routine_name"] for thread in snapshot["threads"][1:]]
    names += [key["destructor_name"] for key in snapshot["keys"]]
    assert sorted(names) == [
        *("_ZN4shop99short", "shop::Cashier::serve(void*)"),
        *("shop::cache::forget", "shop::packer::pack"),
    ]
    text = cli.ok("inspect", target.pid)
    assert all(f"{name} in mangled" in text for name in names)


def test_an_undefined_symbol(workspace: Workspace, cli: Cli, start: Start) -> None:
    target = ready(start(waiter(workspace)))
    library = workspace.library("load/link", "-DNEEDS=_ZN4shop4openEi")
    assert "undefined symbol: shop::open(int)" in cli.refusal("load", target.pid, library)
