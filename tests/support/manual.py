"""The README and the manual, as data.

`python -m support.manual PAGE SECTION` prints the commands under that heading.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from support.workspace import ROOT

# Without a language, a block is a diagram, a format or some output.
LANGUAGES = {"", "sh", "console", "c", "ini", "json"}
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)


@dataclass
class Block:
    page: str
    section: str
    language: str
    text: str

    def commands(self) -> list[str]:
        """In a transcript they follow a prompt: `$`, or `#` for root."""
        text = self.text.replace("\\\n", "")
        if self.language == "sh":
            lines = text.splitlines()
        else:
            prompt = "[$#]" if self.language == "console" else "[$]"
            lines = re.findall(rf"^{prompt} (.*)", text, re.MULTILINE)
        return [command for line in lines if (command := without_comment(line))]


def without_comment(line: str) -> str:
    return re.sub(r"(^|\s+)# .*", "", line).strip()


def pages() -> list[str]:
    files = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    return [str(file.relative_to(ROOT)) for file in files]


def prose(file: Path) -> str:
    return FENCED.sub("", file.read_text())


def blocks(page: str) -> list[Block]:
    text = (ROOT / page).read_text()
    found = []
    for match in FENCED.finditer(text):
        section = HEADING.findall(FENCED.sub("", text[: match.start()]))[-1]
        found.append(Block(page, section, match[1], match[2]))
    return found


def commands(page: str, section: str) -> list[str]:
    chosen = [block for block in blocks(page) if block.section == section]
    found = [command for block in chosen for command in block.commands()]
    assert found, f"{page} has no commands under '{section}'"
    return found


def whole_programs(page: str) -> list[str]:
    """The blocks of C that are no fragments."""
    whole = r"#include.*\bint (main|latt_tool_init)\("
    return [block.text for block in blocks(page) if re.match(whole, block.text, re.DOTALL)]


def links(file: Path) -> list[str]:
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(file)))


def anchors(file: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    found: set[str] = set()
    for heading in HEADING.findall(prose(file)):
        anchor = stem = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        found.add(anchor)
    return found


if __name__ == "__main__":
    print(*commands(*sys.argv[1:]), sep="\n")
