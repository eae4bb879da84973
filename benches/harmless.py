"""What Outboard costs where it cannot help, on a crowded machine, and when it comes late."""

import argparse
import json
import re
import shlex
import statistics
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


def everyday(options: argparse.Namespace) -> Rows:
    yield ["Program", "Alone", "Added by Outboard", "Allowed"]
    subprocess.run(ROOT / "benches/everyday.sh", cwd=BUILT, check=True)
    for line in (ROOT / "benches/everyday.txt").read_text().splitlines()[1:]:
        command, pairs = shlex.split(line), []
        if not re.search(options.only, command[0]):
            continue
        # That is how `diff` says that its files differ.
        status = int(command[0] == "diff")
        with tempfile.TemporaryDirectory() as cache:
            for _ in range(3 * options.runs):
                settings = {"OUTBOARD_CACHE_DIR": cache}
                plain, aided = (timed([*before, *command], settings, status) for before in [[], OUTBOARD])
                if plain[1] != aided[1]:
                    sys.exit(f"{line}: the output differs")
                pairs.append((plain[0], 1000 * (aided[0] - plain[0])))
        alone, quartiles = statistics.median(a for a, _ in pairs), statistics.quantiles(b for _, b in pairs)
        allowed = f"{20 * alone + 15:.0f} ms" + (", missed" if quartiles[1] > 20 * alone + 15 else "")
        yield [
            Path(command[0]).name,
            f"{1000 * alone:.0f} ms",
            "{1:.0f} ms ({0:.0f} to {2:.0f})".format(*quartiles),
            allowed,
        ]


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
    yield ["Situation", "Alone", "With Outboard", "Target"]
    chosen = programs("suite", "jacobi|ikj|lu|heat|wave|nbody|adi")
    eight = [program.command("gcc -O2") or sys.exit(f"{program.name} does not build") for program in chosen]
    long_run = [eight[0][0], "2000", "2200"]
    cases: list[tuple[str, str, Run, Run]] = [
        ("Eight programs at once", "no later", lambda c: crowded([], eight, c), lambda c: crowded(OUTBOARD, eight, c)),
        ("Jacobi, attached after 2 s", "8 s of 20", lambda _: timed(long_run, {}), lambda c: attached(long_run, c)),
    ]
    for title, target, plain, aided in cases:
        with tempfile.TemporaryDirectory() as cache:
            (alone, expected), (seconds, output) = plain(cache), aided(cache)
        if output != expected:
            sys.exit(f"{title}: the output differs")
        yield [title, f"{alone:.1f} s", f"{seconds:.1f} s", target]
    with tempfile.TemporaryDirectory() as cache:
        longest = max(signal_wait(cache) for _ in range(options.runs))
    yield ["Longest wait of a signal handler", "–", f"{longest:.2f} s", "0.2 s"]


def reference(options: argparse.Namespace) -> Rows:
    """Small nests are taken too. Lines that give times are left out of the comparison."""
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
