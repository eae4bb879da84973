"""The speed of loop nests, beside other compilers and libraries."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from chart import chart
from harness import DOCS, OUTBOARD, Result, Rows, measure, programs, timed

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


def targets(options: argparse.Namespace) -> Rows:
    yield ["Program", "Alone", "First run", "Second run", "Targets", "OpenBLAS"]
    for program in programs("core", options.only) + programs("libraries", options.only):
        command = program.command("gcc -O2") or sys.exit(f"{program.name} does not build")
        result = measure(command, options.runs, {"OpenBLAS": command if "blas:d" in program.name else None})
        reached = zip(["first", "second"], program.targets, strict=True)
        missed = any((result.median(name) or 0) < float(target) for name, target in reached)
        goal = " / ".join(program.targets) + (", missed" if missed else "")
        first, second, peer = (result.cell(name) for name in ["first", "second", "OpenBLAS"])
        yield [program.name, f"{result.alone:.1f} s", first, second, goal, peer]


def suite(options: argparse.Namespace) -> Rows:
    columns = ["first", "second", "native", "Polly"]
    yield ["Program", "Alone", "First run", "Second run", "gcc -O3 native", "Polly"]
    results: dict[str, Result] = {}
    for program in programs("suite", options.only):
        command = program.command("gcc -O2") or sys.exit(f"{program.name} does not build")
        peers = {"native": program.command(NATIVE), "Polly": program.command(POLLY, is_peer=True)}
        result = results[program.name] = measure(command, options.runs, peers)
        yield [program.name, f"{result.alone:.1f} s", *map(result.cell, columns)]
    with_polly = [result for result in results.values() if result.median("Polly")]
    for title, chosen in [("Geometric mean", [*results.values()]), ("The same, where Polly has a result", with_polly)]:
        yield [f"**{title}**", "", *(geometric_mean(chosen, name) for name in columns)]
    if options.write:
        rows = [(name, [result.median(c) for c in ["second", "Polly", "native"]]) for name, result in results.items()]
        (DOCS / "speed.svg").write_text(chart(["Outboard, second run", "Polly", "gcc -O3 native"], rows))


def builds(options: argparse.Namespace) -> Rows:
    yield ["Build", "Programs", "First run", "Second run", "Least gain, second run"]
    for build in ["gcc -O3", "clang -O2"]:
        commands = {program.name: program.command(build) for program in programs("suite", options.only)}
        results = {name: measure(command, options.runs, {}) for name, command in commands.items() if command}
        least = min(results, key=lambda name: results[name].median("second") or 0)
        means = (geometric_mean([*results.values()], name) for name in ["first", "second"])
        yield [build, str(len(results)), *means, f"{least}: {results[least].cell('second')}"]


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
    yield ["Build", f"Programs with {COVERED:.0%} of their time replaced", "The others"]
    for build in LEVELS:
        commands = {program.name: program.command(build, small=True) for program in programs("suite", options.only)}
        shares = {name: covered_share(command) for name, command in commands.items() if command}
        others = [name for name, share in shares.items() if share < COVERED]
        yield [build, f"{len(shares) - len(others)} of {len(shares)}", ", ".join(others)]


def readiness(options: argparse.Namespace) -> Rows:
    """In a first run, a nest runs unaided until its kernel is there."""
    yield ["Programs", "Median wait", "Longest wait", "Most memory added"]
    waits, added = {}, {}
    for program in programs("suite", options.only):
        command = program.command("gcc -O2") or sys.exit(f"{program.name} does not build")
        with tempfile.TemporaryDirectory() as cache:
            report, peak = Path(cache, "report.json"), ["/usr/bin/time", "--format", "%M", "--output", f"{cache}/peak"]
            peaks = []
            for launcher in [[], [*OUTBOARD, "--report", str(report), "--"]]:
                timed([*launcher, *peak, *command], {"OUTBOARD_CACHE_DIR": cache})
                peaks.append(int(Path(cache, "peak").read_text()) / 1024)
            regions = [region for region in json.loads(report.read_text())["regions"] if "launches" in region]
        waits[program.name], added[program.name] = regions[0]["original_seconds"], peaks[1] - peaks[0]
    slowest, largest = max(waits, key=waits.__getitem__), max(added, key=added.__getitem__)
    median = statistics.median(waits.values())
    yield [
        str(len(waits)),
        f"{median:.2f} s",
        f"{slowest}: {waits[slowest]:.2f} s",
        f"{largest}: {added[largest]:.0f} MB",
    ]
