"""./dev bench: whole commands beside gdb, eu-stack and bpftrace, against the project's goals."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from bench import allocating, announcing, attaching, gpu_calls, merging, profiling, serving
from bench import tracing, unwinding, watching, wrapping
from bench.measure import Bench
from bench.table import row
from support.workspace import Workspace

REPORTS = {
    "inspect": attaching.report_inspect,
    "stacks": unwinding.report,
    "merged": merging.report,
    "load": attaching.report_load,
    "attach": attaching.report_attach,
    "idle": attaching.report_idle,
    "wrapping": wrapping.report,
    "profile": profiling.report,
    "heap": allocating.report,
    "watch": watching.report,
    "traces": tracing.report,
    "daemon": serving.report,
    "gpu": gpu_calls.report,
    "announcing": announcing.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("--runs", type=int, default=9, help="of each command (default 9)")
    parser.add_argument("--only", nargs="+", choices=list(REPORTS), default=list(REPORTS))
    options = parser.parse_args()
    os.environ.pop("DEBUGINFOD_URLS", None)
    gdb = subprocess.check_output(["gdb", "--version"], text=True).splitlines()[0]
    print(f"Medians of {options.runs} runs; {os.cpu_count()} CPUs; {gdb}\n")
    row("", "lateattach", "peer", "ratio", "goal")
    with tempfile.TemporaryDirectory(prefix="lateattach-bench-") as directory:
        bench = Bench(Workspace(Path(directory)), options.runs)
        for name in options.only:
            REPORTS[name](bench)


if __name__ == "__main__":
    main()
