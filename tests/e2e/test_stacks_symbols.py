"""Where names and lines come from, and what is left when that is missing or damaged."""

import lzma
import os
import random
import re
import shutil
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

import pytest

from support.cli import Cli
from support.daemon import NewDaemon
from support.glibc import Glibc
from support.modes import SOAK
from support.needs import require
from support.process import Argument, Start, after_mount, as_user, at_rest
from support.snapshots import build_id
from support.stacks import frames_in, objcopy, reason
from support.workspace import Workspace, line_of

FULL = [(name, line_of("stacks/hop.c", f"// In {name}.")) for name in ("leap", "hop")]
NAMES_ONLY = [("leap", None), ("hop", None)]
EXPORTS_ONLY = [(None, None), ("hop", None)]

Hop = Callable[..., int]


@pytest.fixture
def library(host: Glibc, shared_tmp: Path) -> Path:
    return Path(shutil.copy(host.library("stacks/hop"), shared_tmp))


@pytest.fixture
def hop(host: Glibc, start: Start) -> Hop:
    """Starts a process with a thread below each library."""

    def start_one(*libraries: Path, prefix: tuple[Argument, ...] = ()) -> int:
        program = host.program("stacks/hops", "-pthread", "-ldl")
        return at_rest(start(*prefix, program, len(libraries), *libraries)).pid

    return start_one


def places(reply: Any) -> list[tuple[str | None, int | None]]:
    thread = reply["threads"][1]
    assert "incomplete" not in thread
    return [(frame["function"], frame["line"]) for frame in frames_in(thread, "hop.so")]


def split(library: Path, debug: Path, *options: str) -> None:
    debug.parent.mkdir(parents=True, exist_ok=True)
    objcopy("--only-keep-debug", *options, library, debug)
    objcopy("--strip-all", library)


def section(file: Path, name: str) -> range:
    table = subprocess.check_output(["readelf", "-SW", file], text=True)
    offset, size = re.findall(rf"\] {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", table)[0]
    return range(int(offset, 16), int(offset, 16) + int(size, 16))


def test_a_stripped_library_gives_offsets(library: Path, hop: Hop, cli: Cli) -> None:
    whole = shutil.copy(library, library.with_name("whole"))
    objcopy("--strip-all", library)
    reply = cli.json("stacks", hop(library))
    assert (places(reply), reply["incomplete"]) == (EXPORTS_ONLY, [])
    offset = frames_in(reply["threads"][1], library)[0]["offset"]
    call = hex(int(offset, 16) - 1)
    assert subprocess.check_output(["addr2line", "-fe", whole, call]).startswith(b"leap\n")
    assert f"?? (hop.so+{offset})" in cli.ok("stacks", reply["pid"])


@pytest.mark.parametrize(
    "where, compression", [("hop.debug", "none"), (".debug/hop.debug", "zlib"), ("a", "zlib-gnu")]
)
def test_a_debug_link(library: Path, hop: Hop, cli: Cli, where: str, compression: str) -> None:
    debug = library.parent / where
    split(library, debug, f"--compress-debug-sections={compression}")
    objcopy(f"--add-gnu-debuglink={debug}", library)
    assert places(cli.json("stacks", hop(library))) == FULL


@pytest.mark.parametrize("kind", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_not_believed(
    host: Glibc, library: Path, hop: Hop, cli: Cli, kind: str
) -> None:
    debug = library.with_suffix(".debug")
    shutil.copy(host.library("stacks/hop", f"-Wl,--build-id={kind}"), library)
    split(library, debug)
    objcopy(f"--add-gnu-debuglink={debug}", library)
    pid = hop(library)
    assert places(cli.json("stacks", pid)) == FULL
    objcopy("--only-keep-debug", host.library("stacks/hop", "-O0"), debug)
    assert places(cli.json("stacks", pid)) == EXPORTS_ONLY


def test_a_debug_file_by_build_id_in_the_targets_own_root(
    namespaces: None, library: Path, hop: Hop, cli: Cli
) -> None:
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("needs /usr/lib/debug as a mount point")
    digits, store = str(build_id(library)), library.parent / "store"
    split(library, store / ".build-id" / digits[:2] / f"{digits[2:]}.debug")
    pid = hop(library, prefix=tuple(after_mount("--bind", store, "/usr/lib/debug")))
    assert places(cli.json("stacks", pid)) == FULL


def test_unwind_rules_that_only_the_debug_file_has(
    host: Glibc, library: Path, hop: Hop, cli: Cli
) -> None:
    debug = library.with_suffix(".debug")
    shutil.copy(host.library("stacks/hop", "-fno-asynchronous-unwind-tables"), library)
    split(library, debug, "--compress-debug-sections=zlib")
    objcopy(f"--add-gnu-debuglink={debug}", library)
    assert places(cli.json("stacks", hop(library))) == FULL


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]], ids=["debugaltlink", "debug_sup"])
def test_dwarf_that_dwz_has_shared(library: Path, hop: Hop, cli: Cli, form: list[str]) -> None:
    twin, common = shutil.copy(library, library.with_name("twin")), library.with_name("common")
    options = *form, "-m", str(common), "-M", common.name
    subprocess.run([require("dwz"), *options, library, twin], check=True)
    pid = hop(library)
    assert places(cli.json("stacks", pid)) == FULL
    common.unlink()
    os.mkfifo(common)  # Whoever opened this would wait for good.
    reply = cli.json("stacks", pid)
    assert places(reply) == NAMES_ONLY and "dwz file" in reason(reply)


def test_minidebuginfo(library: Path, hop: Hop, cli: Cli) -> None:
    mini = library.with_name("mini")
    split(library, mini)
    objcopy("--strip-all", "--keep-symbol=leap", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    objcopy(f"--add-section=.gnu_debugdata={mini}", library)
    mini.unlink()
    assert places(cli.json("stacks", hop(library))) == NAMES_ONLY


@pytest.mark.matrix
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_library_that_is_no_longer_at_its_path(
    host: Glibc, library: Path, hop: Hop, cli: Cli, user: int | None, fate: str
) -> None:
    pid = hop(library, prefix=tuple(as_user(user)))
    (mapping, *_) = re.findall(r"^(\S+) .*/hop.so$", Path(f"/proc/{pid}/maps").read_text(), re.M)
    library.unlink()
    if fate == "replaced":
        shutil.copy(host.library("stacks/hop", "-O0", "-Dleap=impostor"), library)
    # Only root may open a deleted file. For others there is what has been mapped of it.
    probe = [*as_user(user), "head", "-c1", f"/proc/{pid}/map_files/{mapping}"]
    in_reach = subprocess.run(probe, capture_output=True).returncode == 0
    assert places(cli.as_user(user).json("stacks", pid)) == (FULL if in_reach else EXPORTS_ONLY)


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_dwarf_leaves_the_symbols(library: Path, hop: Hop, cli: Cli, name: str) -> None:
    content, span = bytearray(library.read_bytes()), section(library, name)
    content[span.start:span.stop] = b"\xee" * len(span)
    library.write_bytes(content)
    reply = cli.json("stacks", hop(library))
    assert places(reply) == NAMES_ONLY
    assert f"{library} may lack names and lines: its DWARF is damaged" in reason(reply)


@pytest.mark.soak
def test_random_damage_to_dwarf_symbols_and_unwind_rules(
    library: Path, hop: Hop, cli: Cli
) -> None:
    names = "debug_info debug_abbrev debug_line debug_aranges symtab eh_frame eh_frame_hdr".split()
    spans = [section(library, f".{name}") for name in names]
    for turn in range(40 if SOAK else 1):
        dice, copies = random.Random(turn), []
        for number, span in enumerate(spans * 30):
            content = bytearray(library.read_bytes())
            for _ in range(dice.choice([1, 3, 10])):
                content[dice.choice(span)] = dice.choice([0, 0xFF, dice.randrange(256)])
            copies.append(library.with_name(f"{turn}-{number}.so"))
            copies[-1].write_bytes(content)
        threads = cli.json("stacks", hop(*copies))["threads"]
        for thread, copy, name in zip(threads[1:], copies, names * 30, strict=True):
            assert frames_in(thread, copy)
            # Damage can leave a valid rule which says that the function has no caller.
            if name == "eh_frame" and thread["frames"][-1]["library"] == str(copy):
                continue
            assert len(frames_in(thread, "hops")) == 2 or reason(thread), copy


@pytest.fixture
def asked() -> list[str]:
    return []


@pytest.fixture
def debuginfod(library: Path, asked: list[str]) -> Iterator[str]:
    """The URL of a server that has the library's debug file, which nobody else has."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments: Any) -> None:
            asked.append(self.path)

    store = library.parent / "store"
    split(library, store / "buildid" / str(build_id(library)) / "debuginfo")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(store))) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()


def configured(url: str, cache: Path) -> list[str]:
    return ["env", f"DEBUGINFOD_URLS={url}", f"DEBUGINFOD_CACHE_PATH={cache}", "no_proxy=*"]


def test_debuginfod_is_asked_where_it_is_configured(
    workspace: Workspace, library: Path, hop: Hop, debuginfod: str, asked: list[str], tmp_path: Path
) -> None:
    pid = hop(library)
    assert places(Cli(workspace.lateattach).json("stacks", pid)) == EXPORTS_ONLY
    cli = Cli(workspace.lateattach, *configured(debuginfod, tmp_path))
    for _ in range(2):
        reply = cli.json("stacks", pid, "--timeout=30s")
        assert (places(reply), reply["incomplete"]) == (FULL, [])
    assert asked.count(f"/buildid/{build_id(library)}/debuginfo") == 1


def test_the_daemon_never_asks_debuginfod(
    library: Path, hop: Hop, new_daemon: NewDaemon, debuginfod: str, asked: list[str]
) -> None:
    prefix = configured(debuginfod, library.with_name("cache"))
    cli = new_daemon(prefix=prefix).start().cli.under(*prefix)
    assert (places(cli.json("stacks", hop(library))), asked) == (EXPORTS_ONLY, [])


def test_a_debuginfod_that_never_answers(
    workspace: Workspace, library: Path, hop: Hop, tmp_path: Path
) -> None:
    objcopy("--strip-all", library)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        cli = Cli(workspace.lateattach, *configured(url, tmp_path))
        reply = cli.json("stacks", hop(library), "--timeout=500ms")
    assert places(reply) == EXPORTS_ONLY
    assert "debuginfod did not deliver its debug file in time" in reason(reply)
