"""Symbols, types and constants, as libabigail reads them from compiled code.

abidiff has no rule for "a struct may grow at its end, and do nothing else": its suppression for
that also hides a reordering that comes with the growth. Nor does it see macros. So abidw's output
becomes facts instead.
"""

import re
import subprocess
import tempfile
import xml.etree.ElementTree as xml
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from releases.facts import Facts, parse
from support.workspace import BUILD, ROOT

# Callers allocate, embed or index these, so unlike the other public ones they cannot grow.
FIXED = {
    *("latt_event", "latt_field", "latt_thread_value", "latt_gpu_kernel", "latt_api_function"),
    "latt_announced_role",
}
# These are meant to go up.
COUNTERS = {"LATT_TOOL_INTERFACE", "LATT_ANNOUNCE_VERSION"}

# What an engine shares with an agent, a landing or a gate that an earlier one left in a process.
PROTOCOL_HEADERS = [
    *("proto/descriptor.h", "proto/mailbox.h", "proto/channel.h", "proto/board.h"),
    *("libattach/core/gate.h", "libattach/core/landing.h"),
]
# Those that other headers define.
PROTOCOL_STRUCTS = ["agent_setup", "glibc_layout", "libc_calls", "fork_gate", "loader_guard"]
UNSHARED = {"channel_claim"}


class Corpus:
    def __init__(self, binary: Path) -> None:
        command = ["abidw", "--exported-interfaces-only", "--no-show-locs", str(binary)]
        self.root = xml.fromstring(subprocess.check_output(command))
        self.types = {node.attrib["id"]: node for node in self.root.iterfind(".//*[@id]")}

    def type_of(self, node: xml.Element) -> xml.Element:
        return self.types[node.attrib["type-id"]]

    def spell(self, node: xml.Element) -> str:
        """With no typedef or qualifier, since neither changes what a caller must do."""
        if node.tag in ("typedef-decl", "qualified-type-def", "parameter", "return", "var-decl"):
            return "..." if node.get("is-variadic") else self.spell(self.type_of(node))
        if node.tag == "pointer-type-def":
            return self.spell(self.type_of(node)) + "*"
        if node.tag == "array-type-def":
            lengths = (each.attrib["length"] for each in node.iterfind("subrange"))
            bounds = "".join(f"[{length if length.isdigit() else ''}]" for length in lengths)
            return self.spell(self.type_of(node)) + bounds
        if node.tag in ("function-type", "function-decl"):
            *parameters, result = map(self.spell, node)
            return f"{result} ({', '.join(parameters)})"
        if node.tag == "type-decl":  # Compilers differ on the order of "long unsigned int".
            words = node.attrib["name"].split()
            words = [word for word in words if word != "int"] or words
            return " ".join(sorted(words, key=lambda word: word != "unsigned"))
        return "anonymous" if node.get("is-anonymous") else node.attrib["name"]

    def members(self, node: xml.Element, path: str, at: int) -> Iterator[tuple[str, str]]:
        for member in node.iterfind("data-member"):
            [variable] = member
            bits = at + int(member.get("layout-offset-in-bits", 0))
            name = f"{path}.{variable.attrib['name']}".rstrip(".")
            inner = self.type_of(variable)
            if inner.get("is-anonymous"):
                yield from self.members(inner, name, bits)
            else:
                yield name, f"{self.spell(inner)} at {bits / 8:.10g}"

    def layouts(self, names: Iterable[str], fixed: Iterable[str]) -> Facts:
        defined = {
            node.attrib["name"]: node
            for node in self.types.values()
            if node.find("data-member") is not None
        }
        facts: Facts = {}
        for name in defined.keys() & names:
            facts.update(self.members(defined[name], f"struct {name}", 0))
        for name in defined.keys() & fixed:
            facts[f"size of {name}"] = str(int(defined[name].attrib["size-in-bits"]) // 8)
        return facts

    def exports(self) -> Facts:
        symbols = (
            "@@".join(filter(None, (symbol.attrib["name"], symbol.get("version"))))
            for symbol in self.root.iter("elf-symbol")
        )
        types = {
            node.attrib["elf-symbol-id"]: self.spell(node)
            for node in self.root.iterfind(".//*[@elf-symbol-id]")
        }
        return {
            f"symbol {symbol}": types.get(symbol, "")
            for symbol in symbols
            if symbol.startswith("latt_") and "PRIVATE" not in symbol
        }


class Headers:
    """What some headers declare, found by compiling code that uses all of it."""

    def __init__(self, paths: Sequence[Path], flags: Sequence[str]) -> None:
        self.flags = ["-D_GNU_SOURCE", *flags, *(f"-include{path}" for path in paths)]
        text = "".join(path.read_text() for path in paths)
        self.text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.S)
        self.tags = dict(
            (name, tag) for tag, name in re.findall(r"^(struct|union) (\w+) \{", self.text, re.M)
        )

    def compile(self, source: str, output: Path, *flags: str) -> Path:
        command = ["cc", *self.flags, *flags, "-xc", "-", "-o", str(output)]
        subprocess.run(command, input=source, text=True, check=True)
        return output

    def constants(self, directory: Path) -> Facts:
        bodies = re.findall(r"^enum (?:\w+ )?\{(.*?)\}", self.text, re.M | re.S)
        names = re.findall(r"^\t(\w+)", "".join(bodies), re.M)
        names += re.findall(r"^#define (\w+) +(?!__attribute__)\S", self.text, re.M)
        show = 'printf(_Generic(X, char *: "%s = %s\\n", int: "%s = %d\\n",'
        show += ' unsigned: "%s = %u\\n", default: "%s = %ld\\n"), "constant " #X, X);'
        calls = "".join(f"SHOW({name})" for name in names if name not in COUNTERS)
        source = f"#include <stdio.h>\n#define SHOW(X) {show}\nint main(void) {{ {calls} }}"
        program = self.compile(source, directory / "constants", "-w")
        return parse(subprocess.check_output([program], text=True))

    def facts(self, fixed: Iterable[str], functions: Sequence[str] = ()) -> Facts:
        source = "".join(f"{tag} {name} *struct_{name};" for name, tag in self.tags.items())
        source += "".join(f"__typeof__({name}) *function_{name};" for name in functions)
        with tempfile.TemporaryDirectory() as name:
            # libabigail 2.2 leaves out a member that DWARF 5 calls atomic.
            flags = "-shared", "-fPIC", "-gdwarf-4", "-gstrict-dwarf"
            corpus = Corpus(self.compile(source, Path(name, "uses.so"), *flags))
            facts = self.constants(Path(name)) | corpus.layouts(self.tags, fixed)
        for variable in corpus.root.iterfind("abi-instr/var-decl"):
            if variable.attrib["name"].startswith("function_"):
                facts[variable.attrib["name"].replace("_", " ", 1)] = corpus.spell(variable)[:-1]
        return facts


def public_headers(include: Path) -> Headers:
    return Headers(sorted(include.glob("lateattach/*.h")), [f"-I{include}"])


def of_headers(include: Path) -> Facts:
    headers = public_headers(include)
    declaration = r"^(?!typedef)\w.*?\b(latt_\w+)\("
    return headers.facts(FIXED, re.findall(declaration, headers.text, re.M))


def of_binaries(prefix: Path) -> Facts:
    """Their exports, and the public structs as the library itself was compiled with them."""
    public = public_headers(prefix / "include").tags
    facts: Facts = {}
    for name in "liblateattach.so", "liblateattach-demangle.so", "lateattach-agent.so":
        [binary] = prefix.rglob(name)
        corpus = Corpus(binary)
        facts |= corpus.exports() | corpus.layouts(public, FIXED)
        facts[f"soname of {name}"] = corpus.root.get("soname", "")
    return facts


def added_to_old_versions(promised: Facts, today: Facts) -> list[str]:
    """A program that calls such a function would start on an older library, and fail later."""
    old = {name.partition("@@")[2] for name in promised} - {""}
    added = (name for name in today.keys() - promised if name.partition("@@")[2] in old)
    return [f"{name} is new, and needs a new symbol version" for name in sorted(added)]


def of_wire() -> Facts:
    return parse(subprocess.check_output([BUILD / "tests/releases/wire"], text=True))


def of_protocol() -> Facts:
    flags = [f"-I{ROOT}", f"-I{ROOT}/proto/include", "-include", "libattach/core/layout.h"]
    headers = Headers([ROOT / name for name in PROTOCOL_HEADERS], flags)
    headers.tags = {name: tag for name, tag in headers.tags.items() if name not in UNSHARED}
    headers.tags |= dict.fromkeys(PROTOCOL_STRUCTS, "struct")
    # The end of the landing is its helper's own.
    return headers.facts(headers.tags.keys() - {"landing_wiped"}) | of_wire()
