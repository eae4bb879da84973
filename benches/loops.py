"""The speed of loop nests, beside other compilers and libraries."""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from chart import chart
from harness import BUILT, COLUMNS, DOCS, OUTBOARD, Result, Rows, measure, programs, timed

NATIVE = "gcc -O3 -march=native -ffp-contract=off"
POLLY = (
    "clang -O3 -march=native -ffp-contract=off -mllvm -polly -mllvm -polly-parallel "
    "-mllvm -polly-vectorizer=stripmine -lgomp"
)
LEVELS = [
    f"{compiler} {level}" for compiler in ["gcc", "clang"] for level in ["-O0", "-O1", "-O2", "-O3", "-O3 -mavx2 -mfma"]
]
COVERED = 0.8


def geometric_mean(results: list[Result], name: str) -> str:
    values = [value for result in results if (value := result.median(name))]
    return f"**{statistics.geometric_mean(values):.1f}**" if values else "–"


def example(options: argparse.Namespace) -> str:
    """What `make demo` prints, for the README."""
    executable, *sizes = programs("suite", "^jacobi2d$")[0].usual_command(options.small)
    shutil.copy(executable, BUILT / "jacobi2d")
    arguments = ["compare", "--no-cache", "--", "./jacobi2d", *sizes]
    output = subprocess.check_output([OUTBOARD[0], *arguments], stdin=subprocess.DEVNULL, cwd=BUILT, text=True)
    return f"```text\n$ outboard {shlex.join(arguments)}\n{output}```\n"


def suite(options: argparse.Namespace) -> Rows:
    """Numerical programs, beside gcc -O3 and Polly, which have the source."""
    yield ["Program", *COLUMNS, "gcc -O3", "Polly"]
    results: dict[str, Result] = {}
    for program in programs("suite", options.only):
        peers = {
            "native": program.command(NATIVE, options.small),
            "Polly": program.command(POLLY, options.small, is_peer=True),
        }
        result = results[program.name] = measure(program.usual_command(options.small), options.runs, peers)
        yield [program.name, *result.cells(), *map(result.cell, peers)]
    with_polly = [result for result in results.values() if result.median("Polly")]
    for title, chosen in [("Geometric mean", [*results.values()]), ("Where Polly has a result", with_polly)]:
        yield [f"**{title}**", "", *(geometric_mean(chosen, name) for name in ["first", "later", "native", "Polly"])]
    if options.write:
        rows = [(name, [result.median(c) for c in ["later", "Polly", "native"]]) for name, result in results.items()]
        (DOCS / "speed.svg").write_text(chart(["Outboard, later run", "Polly", "gcc -O3"], rows))


def libraries(options: argparse.Namespace) -> Rows:
    """Loops inside Debian's BLAS, LAPACK, GSL, numpy and scipy, beside OpenBLAS."""
    yield ["Program", *COLUMNS, "OpenBLAS"]
    for program in programs("libraries", options.only):
        command = program.usual_command(options.small)
        result = measure(command, options.runs, {"OpenBLAS": command if "blas:d" in program.name else None})
        yield [program.name, *result.cells(), result.cell("OpenBLAS")]


def products(options: argparse.Namespace) -> Rows:
    """Matrix products that are written in other ways than the suite's, and one with NaNs."""
    yield ["Program", *COLUMNS]
    for program in programs("products", options.only):
        yield [program.name, *measure(program.usual_command(options.small), options.runs, {}).cells()]


def builds(options: argparse.Namespace) -> Rows:
    """The suite as gcc -O3 and clang -O2 build it, each against its own build run alone."""
    yield ["Build", "Programs", "First run", "Later run", "Least gain on a later run"]
    for build in ["gcc -O3", "clang -O2"]:
        commands = {program.name: program.command(build, options.small) for program in programs("suite", options.only)}
        results = {name: measure(command, options.runs, {}) for name, command in commands.items() if command}
        least = min(results, key=lambda name: results[name].median("later") or 0)
        means = (geometric_mean([*results.values()], name) for name in ["first", "later"])
        yield [build, str(len(results)), *means, f"{least}: {results[least].cell('later')}"]


def covered_share(command: list[str]) -> float:
    """The part of a plain run's time in hot regions that kernels replace, in a second run."""
    with tempfile.TemporaryDirectory() as cache:
        report = Path(cache, "report.json")
        for _ in range(2):
            settings = {"OUTBOARD_CACHE_DIR": cache, "OUTBOARD_PATIENT": "1"}
            timed([*OUTBOARD, "--report", str(report), "--", *command], settings)
        regions = [region for region in json.loads(report.read_text())["regions"] if "launches" in region]
    return float(sum(r["share"] / (1 + r["original_seconds"] / r["replaced_seconds"]) for r in regions))


def coverage(options: argparse.Namespace) -> Rows:
    """How much of the suite's time kernels replace, for each compiler and level."""
    yield ["Build", f"Programs with {COVERED:.0%} of their time replaced", "The others"]
    for build in LEVELS:
        commands = {program.name: program.command(build, small=True) for program in programs("suite", options.only)}
        shares = {name: covered_share(command) for name, command in commands.items() if command}
        others = [name for name, share in shares.items() if share < COVERED]
        yield [build, f"{len(shares) - len(others)} of {len(shares)}", ", ".join(others)]


def readiness(options: argparse.Namespace) -> Rows:
    """How long a first run waits for its main kernel, and how much memory Outboard adds."""
    yield ["Programs", "Median wait", "Longest wait", "Most memory added"]
    waits, added = {}, {}
    for program in programs("suite", options.only):
        command = program.usual_command(options.small)
        with tempfile.TemporaryDirectory() as cache:
            report, peak = Path(cache, "report.json"), ["/usr/bin/time", "--format", "%M", "--output", f"{cache}/peak"]
            peaks = []
            for launcher in [[], [*OUTBOARD, "--report", str(report), "--"]]:
                timed([*launcher, *peak, *command], {"OUTBOARD_CACHE_DIR": cache})
                peaks.append(int(Path(cache, "peak").read_text()) / 1024)
            regions = [region for region in json.loads(report.read_text())["regions"] if "launches" in region]
        added[program.name] = peaks[1] - peaks[0]
        # A small run may end before it has a kernel.
        if regions:
            waits[program.name] = regions[0]["original_seconds"]
    if not waits:
        return
    slowest, largest = max(waits, key=waits.__getitem__), max(added, key=added.__getitem__)
    median = statistics.median(waits.values())
    yield [
        str(len(waits)),
        f"{median:.2f} s",
        f"{slowest}: {waits[slowest]:.2f} s",
        f"{largest}: {added[largest]:.0f} MB",
    ]
