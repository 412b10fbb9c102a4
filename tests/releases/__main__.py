"""Freezes what the build promises into tests/releases/MAJOR.MINOR/."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from releases import abi, facts, replies, samples, words
from support.cli import Cli
from support.daemon import Daemon
from support.process import starter
from support.workspace import ROOT, TARGETS, Workspace

PROGRAMS = [
    *(TARGETS / name for name in ("target.h", "api/client.c", "api/tool.c")),
    ROOT / "examples/announcing/pool.c",
]


def freeze(workspace: Workspace, stack: ExitStack, release: Path) -> None:
    start = starter(stack)
    prefix, files = workspace.prefix, release / "samples"
    shutil.copytree(prefix / "include", release / "include")
    (release / "programs").mkdir()
    for source in PROGRAMS:
        shutil.copy(source, release / "programs")
    scene = replies.Scene(workspace, start)
    daemon = stack.enter_context(Daemon(workspace, quiet=True)).start()
    files.mkdir()
    samples.make(scene, daemon, files)
    facts.write(release, "headers", abi.of_headers(prefix / "include"))
    facts.write(release, "binaries", abi.of_binaries(prefix))
    facts.write(release, "protocol", abi.of_protocol())
    facts.write(release, "words", words.of_all(prefix, daemon))
    facts.write(release, "json", replies.of_all(scene, daemon, files))
    facts.write(release, "totals", samples.totals(scene.cli, files))


def main() -> None:
    with ExitStack() as stack:
        workspace = Workspace(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        version = Cli(workspace.lateattach).ok("--version").split()[-1]
        release = Path(__file__).parent / version.rsplit(".", 1)[0]
        if release.exists() and sys.argv[1:] != ["--again"]:
            sys.exit(f"{release.name} is frozen; raise the version, or add --again")
        draft = workspace.scratch()
        freeze(workspace, stack, draft)
        draft.chmod(0o755)
        shutil.rmtree(release, ignore_errors=True)
        shutil.copytree(draft, release)
    print(f"froze {release.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
