"""Outboard on a crowded machine, when it comes late, and under the tests of BLAS and LAPACK."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import BUILT, LIBRARIES, OUTBOARD, REFERENCE_BLAS, ROOT, Rows, programs, shell, timed

# Takes a cache folder, and gives the time and the output.
Run = Callable[[str], tuple[float, bytes]]
# The inputs of the eigenvalue tests that all four precisions share, and those that each has for itself.
SHARED_INPUTS, OWN_INPUTS = (
    "nep sep se2 svd glm gqr gsv csd lse".split(),
    "ec ed gg gd sb sg bal bak gbal gbak bb".split(),
)
# Some of the BLAS tests print nothing, and write a file.
WRITTEN = "shopt -s nullglob; cat /dev/null ?blat?.out"


def crowded(launcher: list[str], commands: list[list[str]], cache: str) -> tuple[float, bytes]:
    script = "".join(f"{shlex.join(launcher + command)} > {n}.out & all+=($!); " for n, command in enumerate(commands))
    # Without an argument, `wait` succeeds whatever became of the jobs.
    script += 'for job in "${all[@]}"; do wait "$job"; done; cat [0-7].out'
    return timed(shell(script), {"OUTBOARD_CACHE_DIR": cache})


def attached(command: list[str], cache: str) -> tuple[float, bytes]:
    script = f"{shlex.join(command)} & sleep 2; {shlex.quote(OUTBOARD[0])} attach --quiet $!; wait $!"
    return timed(shell(script), {"OUTBOARD_CACHE_DIR": cache})


def signal_wait(cache: str) -> float:
    program = BUILT / "ticking"
    subprocess.run(["gcc", "-O2", "-s", "-o", program, ROOT / "benches/programs/ticking.c"], check=True)
    return float(timed([*OUTBOARD, str(program)], {"OUTBOARD_CACHE_DIR": cache})[1][:-1])


def situations(options: argparse.Namespace) -> Rows:
    """A crowded machine, a late `attach`, and how long a signal handler has to wait."""
    yield ["Situation", "Alone", "With Outboard"]
    chosen = programs("suite", "jacobi|ikj|lu|heat|wave|nbody|adi")
    eight = [program.usual_command() for program in chosen]
    long_run = [eight[0][0], "2000", "2200"]
    cases: list[tuple[str, Run, Run]] = [
        ("Eight programs at once", lambda c: crowded([], eight, c), lambda c: crowded(OUTBOARD, eight, c)),
        ("Jacobi, attached after 2 s", lambda _: timed(long_run, {}), lambda c: attached(long_run, c)),
    ]
    for title, plain, aided in cases:
        with tempfile.TemporaryDirectory() as cache:
            (alone, expected), (seconds, output) = plain(cache), aided(cache)
        if output != expected:
            sys.exit(f"{title}: the output differs")
        yield [title, f"{alone:.1f} s", f"{seconds:.1f} s"]
    with tempfile.TemporaryDirectory() as cache:
        longest = max(signal_wait(cache) for _ in range(options.runs))
    yield ["Longest wait of a signal handler", "–", f"{longest:.2f} s"]


def reference(options: argparse.Namespace) -> Rows:
    """Debian's test programs for BLAS and LAPACK, whose output must be the same.

    Small nests are taken too. Lines that give times are left out of the comparison.
    """
    yield ["Test programs", "Runs", "Kernel launches", "Output"]
    blas = [(f"xblat{level}{p}", f"{p}blat{level}.in" if level > 1 else "") for p in "sdcz" for level in [1, 2, 3]]
    linear = [(f"xlintst{p}", f"{p}test.in") for p in ["s", "d", "c", "z", "ds", "zc"]]
    linear += [(f"xlintstrf{p}", f"{p}test_rfp.in") for p in "sdcz"]
    eigen = [(f"xeigtst{p}", f"{name}.in") for p in "sdcz" for name in SHARED_INPUTS + [p + own for own in OWN_INPUTS]]
    with tempfile.TemporaryDirectory() as cache:
        settings = REFERENCE_BLAS | {"OUTBOARD_CACHE_DIR": cache, "OUTBOARD_LEAST_WORK": "100"}
        for title, folder, runs in [
            ("BLAS", "blas", blas),
            ("LAPACK, linear", "lapack", linear),
            ("LAPACK, eigenvalues", "lapack", eigen),
        ]:
            launches, report = 0, Path(cache, "report.json")
            runs = [run for run in runs if re.search(options.only, run[0])]
            for program, name in runs:
                source = f"{LIBRARIES}/{folder}/{name}" if name else "/dev/null"
                sized = f"sed 's/^0 1 2 3 5 9 /0 1 3 9 31 63 /' {source}" if folder == "blas" else f"cat {source}"
                line = f"ulimit -s unlimited; rm -f ?blat?.out; {sized} | {LIBRARIES}/{folder}/{program} 2>&1"
                command = shell(f"{line} | sed '/time used/d'; {WRITTEN}")
                plain, aided = (
                    timed([*before, *command], settings)[1] for before in [[], [*OUTBOARD, "--report", str(report)]]
                )
                # A Fortran program that gives up with `stop` still exits with 0.
                if not re.search(rb"(?i)end of tests|-- pass --", plain):
                    sys.exit(f"{program} < {name}: it did not run its tests")
                if plain != aided:
                    sys.exit(f"{program} < {name}: the output differs")
                launches += sum(region.get("launches", 0) for region in json.loads(report.read_text())["regions"])
            if runs:
                yield [title, str(len(runs)), f"{launches:,}", "identical"]
