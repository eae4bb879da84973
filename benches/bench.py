"""Measures whole-process speed-ups. Runs are paired and interleaved, and every output is compared."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from chart import chart

ROOT = Path(__file__).resolve().parent.parent
SOURCES, BUILT, DOCS = ROOT / "benches/programs", ROOT / "target/bench", ROOT / "docs"
OUTBOARD = [str(ROOT / "target/release/outboard"), "run"]
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
REFERENCE_BLAS = {"LD_LIBRARY_PATH": f"{LIBRARIES}/blas:{LIBRARIES}/lapack"}
OPENBLAS = {"LD_LIBRARY_PATH": f"{LIBRARIES}/openblas-pthread"}
NATIVE = "gcc -O3 -march=native -ffp-contract=off"
POLLY = (
    "clang -O3 -march=native -ffp-contract=off -mllvm -polly -mllvm -polly-parallel "
    "-mllvm -polly-vectorizer=stripmine -lgomp"
)
LEVELS = [
    f"{compiler} {level}" for compiler in ["gcc", "clang"] for level in ["-O0", "-O1", "-O2", "-O3", "-O3 -mavx2 -mfma"]
]
COMPILERS = {
    ".c": {"gcc": "gcc", "clang": "clang-19"},
    ".cpp": {"gcc": "g++", "clang": "clang++-19"},
    ".f90": {"gcc": "gfortran"},
}
BLAS_LINK = ["-Wl,--no-as-needed", "-lgsl", "-lgslcblas", "-l:libblas.so.3", "-l:liblapack.so.3"]
COVERED = 0.8


@dataclass(frozen=True)
class Program:
    name: str
    groups: list[str]
    targets: list[str]
    small: list[str]
    full: list[str]

    def command(self, build: str, small: bool = False) -> list[str] | None:
        """None if the compiler does not take the language, or fails on the program."""
        stem, *call = self.name.split(":")
        source, (compiler, *flags) = next(SOURCES.glob(f"{stem}.*")), build.split()
        arguments = [*(self.small if small else self.full), *call]
        if source.suffix == ".py":
            return ["/usr/bin/python3", str(source), *arguments]
        driver = COMPILERS[source.suffix].get(compiler)
        output = BUILT / (stem + re.sub(r"\W+", "-", f" {build}")[:60])
        if driver is None:
            return None
        line = [driver, "-s", "-o", str(output), str(source), *flags, *(BLAS_LINK if call else []), "-lm"]
        return None if subprocess.run(line, capture_output=True, cwd=BUILT).returncode else [str(output), *arguments]


def programs(group: str, only: str) -> list[Program]:
    lines = (line.split() for line in (ROOT / "benches/programs.txt").read_text().splitlines() if line[0] != "#")
    every = (Program(n, g.split(","), t.split("/"), s.split(","), f.split(",")) for n, g, t, s, f in lines)
    return [program for program in every if group in program.groups and re.search(only, program.name)]


def timed(command: list[str], environment: dict[str, str]) -> tuple[float, bytes]:
    started = time.perf_counter()
    done = subprocess.run(command, env=os.environ | REFERENCE_BLAS | environment, stdout=subprocess.PIPE, check=False)
    return time.perf_counter() - started, done.stdout + bytes([done.returncode % 256])


@dataclass
class Result:
    alone: float
    ratios: dict[str, list[float]]

    def median(self, name: str) -> float | None:
        return statistics.median(self.ratios[name]) if self.ratios.get(name) else None

    def cell(self, name: str, digits: int = 1) -> str:
        values = self.ratios.get(name)
        if not values:
            return "–"
        spread = f" ({min(values):.{digits}f}–{max(values):.{digits}f})" if len(values) > 1 else ""
        return f"{statistics.median(values):.{digits}f}{spread}"


def measure(command: list[str], runs: int, peers: dict[str, list[str] | None]) -> Result:
    """A peer whose output differs is left out. OpenBLAS is known to differ in the last bits."""
    times: list[float] = []
    ratios: dict[str, list[float]] = {}
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as cache:
            alone, expected = timed(command, {})
            times.append(alone)
            for name in ["first", "second"]:
                seconds, output = timed([*OUTBOARD, "--", *command], {"OUTBOARD_CACHE_DIR": cache})
                if output != expected:
                    sys.exit(f"{command}: the {name} run's output differs")
                ratios.setdefault(name, []).append(alone / seconds)
        for name, peer in peers.items():
            seconds, output = timed(peer, OPENBLAS if name == "OpenBLAS" else {}) if peer else (0, b"")
            if peer and (output == expected or name == "OpenBLAS"):
                ratios.setdefault(name, []).append(alone / seconds)
    return Result(statistics.median(times), ratios)


def geometric_mean(results: list[Result], name: str) -> str:
    values = [value for result in results if (value := result.median(name))]
    return f"**{statistics.geometric_mean(values):.1f}**" if values else "–"


def targets(options: argparse.Namespace) -> Iterator[list[str]]:
    yield ["Program", "Alone", "First run", "Second run", "Targets", "OpenBLAS"]
    for program in programs("core", options.only) + programs("libraries", options.only):
        command = program.command("gcc -O2") or sys.exit(f"{program.name} does not build")
        result = measure(command, options.runs, {"OpenBLAS": command if "blas:d" in program.name else None})
        reached = zip(["first", "second"], program.targets, strict=True)
        missed = any((result.median(name) or 0) < float(target) for name, target in reached)
        goal = " / ".join(program.targets) + (", missed" if missed else "")
        first, second, peer = (result.cell(name) for name in ["first", "second", "OpenBLAS"])
        yield [program.name, f"{result.alone:.1f} s", first, second, goal, peer]


def suite(options: argparse.Namespace) -> Iterator[list[str]]:
    columns = ["first", "second", "native", "Polly"]
    yield ["Program", "Alone", "First run", "Second run", "gcc -O3 native", "Polly"]
    results: dict[str, Result] = {}
    for program in programs("suite", options.only):
        command = program.command("gcc -O2") or sys.exit(f"{program.name} does not build")
        peers = {"native": program.command(NATIVE), "Polly": program.command(POLLY)}
        result = results[program.name] = measure(command, options.runs, peers)
        yield [program.name, f"{result.alone:.1f} s", *map(result.cell, columns)]
    with_polly = [result for result in results.values() if result.median("Polly")]
    for title, chosen in [("Geometric mean", [*results.values()]), ("The same, where Polly has a result", with_polly)]:
        yield [f"**{title}**", "", *(geometric_mean(chosen, name) for name in columns)]
    if options.write:
        rows = [(name, [result.median(c) for c in ["second", "Polly", "native"]]) for name, result in results.items()]
        (DOCS / "speed.svg").write_text(chart(["Outboard, second run", "Polly", "gcc -O3 native"], rows))


def builds(options: argparse.Namespace) -> Iterator[list[str]]:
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


def coverage(options: argparse.Namespace) -> Iterator[list[str]]:
    yield ["Build", f"Programs with {COVERED:.0%} of their time replaced", "The others"]
    for build in LEVELS:
        commands = {program.name: program.command(build, small=True) for program in programs("suite", options.only)}
        shares = {name: covered_share(command) for name, command in commands.items() if command}
        others = [name for name, share in shares.items() if share < COVERED]
        yield [build, f"{len(shares) - len(others)} of {len(shares)}", ", ".join(others)]


def overhead(options: argparse.Namespace) -> Iterator[list[str]]:
    yield ["Program", "Alone", "Added by Outboard", "Allowed"]
    data = BUILT / "numbers.txt"
    data.write_text("".join(f"{number * 2654435761 % 2**32}\n" for number in range(700_000)))
    with tempfile.TemporaryDirectory() as cache:
        for command in [["true"], ["gzip", "-c", str(data)], ["sort", "--parallel=1", str(data)]]:
            pairs = [
                [timed(line, {"OUTBOARD_CACHE_DIR": cache})[0] for line in [command, [*OUTBOARD, "--", *command]]]
                for _ in range(5 * options.runs)
            ]
            alone, added = statistics.median(a for a, _ in pairs), sorted(1000 * (b - a) for a, b in pairs)
            cell = f"{statistics.median(added):.1f} ms ({added[0]:.1f} to {added[-1]:.1f})"
            yield [command[0], f"{1000 * alone:.0f} ms", cell, f"{20 * alone + 15:.0f} ms"]


SECTIONS: dict[str, Callable[[argparse.Namespace], Iterator[list[str]]]] = {
    section.__name__: section for section in [targets, suite, builds, coverage, overhead]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--section", action="append", choices=SECTIONS, help="run only this table; may be repeated")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run only the programs whose names match")
    parser.add_argument("--runs", type=int, default=3, help="pairs of runs for each program (default 3)")
    parser.add_argument("--write", action="store_true", help="put the tables and the chart in docs/")
    options = parser.parse_args()
    shutil.rmtree(BUILT, ignore_errors=True)
    BUILT.mkdir(parents=True)
    for name in options.section or SECTIONS:
        lines: list[str] = []
        for row in SECTIONS[name](options):
            lines.append("| " + " | ".join(row) + " |\n" + ("" if lines else "| --- " * len(row) + "|\n"))
            print(lines[-1], end="", flush=True)
        print()
        if options.write:
            page, start, end = DOCS / "speed.md", f"<!-- {name} -->\n", f"<!-- /{name} -->"
            before, rest = page.read_text().split(start)
            page.write_text(before + start + "".join(lines) + rest[rest.index(end) :])


if __name__ == "__main__":
    main()
