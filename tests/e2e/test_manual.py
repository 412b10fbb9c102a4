"""The README, the manual and --help: their commands run, their C compiles, their links resolve."""

import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from releases import words
from support import help_text, manual
from support.cli import VERBS
from support.daemon import Daemon
from support.manual import Block
from support.scene import Scene
from support.workspace import ROOT, TARGETS, Workspace

BLOCKS = [block for page in manual.pages() for block in manual.blocks(page)]
# Sections whose commands need another machine, and what takes them from the same text to run there.
RUN_ELSEWHERE = {
    ("README.md", "lateattach"): "scripts/fresh.sh",
    ("README.md", "Installing"): "scripts/fresh.sh",
    ("docs/install.md", "From source"): "scripts/fresh.sh",
    ("docs/install.md", "In a container"): "tests/e2e/test_install.py",
    ("docs/operating.md", "Running"): "tests/vm/test_manual.py",
    ("docs/operating.md", "The journal"): "tests/vm/test_manual.py",
    ("docs/operating.md", "A daemon of your own"): "tests/vm/test_manual.py",
    ("docs/rules.md", "Rules"): "tests/vm/test_manual.py",
}
# The tests cannot run themselves, so of these they check only what they name.
DEV = r'(?:\w+="[^"]*" )?\./dev ([\w-]+)'
# Anything else might reach beyond the scene.
RUNS_HERE = r"(lateattachd?|cc|babeltrace2|printf) "
FAILS = {"lateattach print 25638 countr": "did you mean counter"}


def name_of(block: Block) -> str:
    return f"{Path(block.page).stem}:{block.section}"


def runs_here(block: Block) -> list[str]:
    """A transcript is run here even if its section also has commands that are not."""
    if (block.page, block.section) in RUN_ELSEWHERE and not block.text.startswith("$ lateattach "):
        return []
    return [command for command in block.commands() if not re.match(DEV, command)]


@pytest.mark.parametrize("block", [each for each in BLOCKS if runs_here(each)], ids=name_of)
def test_commands(namespaces: None, workspace: Workspace, block: Block) -> None:
    run_all(workspace, block.page, runs_here(block))


@pytest.mark.parametrize("command", [*(f"lateattach {verb}" for verb in VERBS), "lateattachd"])
def test_examples_in_help(namespaces: None, workspace: Workspace, command: str) -> None:
    examples = help_text.examples(workspace.prefix, command)
    assert any(example.startswith(command) for example in examples)
    run_all(workspace, "README.md", examples)


def run_all(workspace: Workspace, page: str, commands: list[str]) -> None:
    unknown = [command for command in commands if not re.match(RUNS_HERE, command)]
    assert not unknown, "teach support/scene.py to run these, or add them to RUN_ELSEWHERE"
    with ExitStack() as stack:
        scene = Scene(workspace, stack, page, "\n".join(commands))
        for command in commands:
            if command in FAILS:
                assert FAILS[command] in scene.run(f"! {command} 2>&1")
            else:
                scene.run(command)


def test_the_first_help_repeats_examples_of_the_others(workspace: Workspace) -> None:
    verbs = help_text.verbs(workspace.prefix)
    firsts = [help_text.examples(workspace.prefix, f"lateattach {verb}")[0] for verb in verbs]
    assert help_text.examples(workspace.prefix, "lateattach") == firsts


def first_cells(page: str, heading: str) -> list[str]:
    """The first word of each piece of code in the first column of the table with that heading."""
    table = (ROOT / page).read_text().split(f"\n| {heading} |")[1].split("\n\n")[0]
    return re.findall(r"`(\w+)[^`]*`", " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE)))


def test_each_verb_and_method_is_in_the_manual(workspace: Workspace, daemon: Daemon) -> None:
    verbs = help_text.verbs(workspace.prefix)
    assert first_cells("docs/cli.md", "Command") == verbs, "give it a row in docs/cli.md"
    methods = [fact.split()[1] for fact in words.of_all(workspace.prefix, daemon)
               if re.fullmatch(r"method \w+", fact)]
    in_table = first_cells("docs/protocol.md", "Method")
    assert sorted(in_table) == sorted(methods), "give it a row in docs/protocol.md"


def test_what_runs_elsewhere_is_taken_from_the_text() -> None:
    for (page, section), runner in RUN_ELSEWHERE.items():
        assert manual.commands(page, section)
        assert re.search(rf"{page}\W+{section}\b", (ROOT / runner).read_text()), section


def test_dev_has_the_verbs_and_files_that_are_named() -> None:
    usage = subprocess.check_output([ROOT / "dev", "help"], text=True)
    text = "".join((ROOT / page).read_text() for page in manual.pages())
    named = re.findall(r"\./dev ([\w-]+)([^`\n]*)", text)
    assert {verb for verb, _ in named} <= {"help", *re.findall(r"^  (\S+)", usage, re.MULTILINE)}
    files = [file for _, rest in named for file in re.findall(r"tests/\S+", rest)]
    assert files and [file for file in files if not (ROOT / file).exists()] == []


def test_each_block_is_of_a_kind_that_is_checked() -> None:
    assert {block.language for block in BLOCKS} <= manual.LANGUAGES
    for block in BLOCKS:
        if block.language == "json":
            json.loads(block.text)
        elif block.language == "":
            assert not re.search(r"^(\$ |lateattach |sudo )", block.text, re.MULTILINE), block


def is_quoted_from_an_example(text: str) -> bool:
    sources = [file.read_text() for file in ROOT.glob("examples/*/*.c")]
    return any(all(part in source for part in text.split("...\n")) for source in sources)


@pytest.mark.parametrize("block", [each for each in BLOCKS if each.language == "c"], ids=name_of)
def test_c_compiles(workspace: Workspace, block: Block) -> None:
    """Or it is quoted from one of examples/, which other tests build and run."""
    if is_quoted_from_an_example(block.text):
        return
    source, flags = block.text, ["-Wall", "-Werror", "-Wno-unused-function"]
    if source not in manual.whole_programs(block.page):
        flags.append(f"-include{TARGETS}/manual/readers_own.h")
        includes, code = re.findall(r"\A((?:#include.*\n)*)((?s:.*))", source)[0]
        if not code.startswith(("static ", "int ", "const ")):
            source = f"{includes}void statements(void) {{ {code} }}"
    command = ["cc", "-fsyntax-only", *flags, f"-I{workspace.prefix}/include", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_links_resolve() -> None:
    broken = []
    for file in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in manual.links(file):
            path, _, anchor = link.partition("#")
            target = file.parent / path if path else file
            is_there = target.exists() and (not anchor or anchor in manual.anchors(target))
            if not is_there and not link.startswith("https://"):
                broken.append(f"{file.name}: {link}")
    assert broken == []


def test_the_index_has_each_page() -> None:
    pages = {file.name for file in ROOT.glob("docs/*.md")} - {"README.md"}
    assert pages <= set(manual.links(ROOT / "docs/README.md"))
