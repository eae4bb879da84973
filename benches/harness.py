"""Builds the benchmark programs, and times commands. Runs are paired and interleaved, and every output is compared."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES, BUILT, DOCS = ROOT / "benches/programs", ROOT / "target/bench", ROOT / "docs"
# The option `--outboard` replaces the executable.
OUTBOARD = [str(ROOT / "target/release/outboard"), "run"]
PEERS_PYTHON = str(ROOT / "target/peers/bin/python")
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
REFERENCE_BLAS = {"LD_LIBRARY_PATH": f"{LIBRARIES}/blas:{LIBRARIES}/lapack"}
OPENBLAS = {"LD_LIBRARY_PATH": f"{LIBRARIES}/openblas-pthread"}
COMPILERS = {
    ".c": {"gcc": "gcc", "clang": "clang-19"},
    ".cpp": {"gcc": "g++", "clang": "clang++-19"},
    ".f90": {"gcc": "gfortran"},
}
BLAS_LINK = ["-Wl,--no-as-needed", "-lgsl", "-lgslcblas", "-l:libblas.so.3", "-l:liblapack.so.3"]
# A peer with less than this speed-up is run only once. More runs would take minutes, and change no printed digit.
HOPELESS = 0.25
# These peers reorder sums or results, so their output is not compared. Each has its environment here.
INEXACT_PEERS: dict[str, dict[str, str]] = {"OpenBLAS": OPENBLAS, "OpenMP": {}}
COLUMNS = ["Alone", "First run", "Later run"]

Rows = Iterator[list[str]]
# A section gives the rows of a table, the first of which has the headings, or else finished text.
Section = Callable[[argparse.Namespace], Rows | str]


@dataclass(frozen=True)
class Program:
    name: str
    group: str
    small: list[str]
    full: list[str]
    folder: Path = SOURCES

    def command(self, build: str, small: bool = False, is_peer: bool = False) -> list[str] | None:
        """None if the compiler does not take the language. Only a peer's compiler may fail on the program."""
        stem, *call = self.name.split(":")
        source, (compiler, *flags) = next(self.folder.glob(f"{stem}.*")), build.split()
        arguments = [*(self.small if small else self.full), *call]
        if source.suffix == ".py":
            return ["/usr/bin/python3", str(source), *arguments]
        driver = COMPILERS[source.suffix].get(compiler)
        output = BUILT / (stem + re.sub(r"\W+", "-", f" {build}")[:60])
        if driver is None:
            return None
        line = [driver, "-s", "-o", str(output), str(source), *flags, *(BLAS_LINK if call else []), "-lm"]
        done = subprocess.run(line, capture_output=True, text=True, cwd=BUILT)
        if done.returncode and not is_peer:
            sys.exit(f"{self.name} does not build with {build}:\n{done.stderr}")
        return None if done.returncode else [str(output), *arguments]

    def usual_command(self, small: bool = False, build: str = "gcc -O2") -> list[str]:
        return self.command(build, small) or sys.exit(f"{self.name} does not build")


def programs(group: str, only: str) -> list[Program]:
    lines = (line.split() for line in (ROOT / "benches/programs.txt").read_text().splitlines() if line[0] != "#")
    every = (Program(name, own_group, small.split(","), full.split(",")) for name, own_group, small, full in lines)
    return [program for program in every if program.group == group and re.search(only, program.name)]


def shell(script: str) -> list[str]:
    """Fails if any of its commands does, also within a pipeline."""
    return ["bash", "-e", "-o", "pipefail", "-c", script]


def timed(command: list[str], environment: dict[str, str], status: int | None = 0) -> tuple[float, bytes]:
    """The seconds, and the output with the exit status as its last byte. That must be `status`, unless it is None."""
    started = time.perf_counter()
    settings = os.environ | REFERENCE_BLAS | environment
    done = subprocess.run(
        command, env=settings, cwd=BUILT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    seconds = time.perf_counter() - started
    if status not in (None, done.returncode):
        sys.exit(f"{command} failed with status {done.returncode}:\n{done.stdout[-2000:].decode(errors='replace')}")
    return seconds, done.stdout + bytes([done.returncode % 256])


@dataclass
class Result:
    alone: float
    ratios: dict[str, list[float]]

    def median(self, name: str) -> float | None:
        return statistics.median(self.ratios[name]) if self.ratios.get(name) else None

    def cell(self, name: str) -> str:
        median = self.median(name)
        return f"{median:.1f}" if median else "–"

    def cells(self) -> list[str]:
        """The cells under `COLUMNS`. The later run also shows its least and its greatest speed-up."""
        later = self.ratios["later"]
        spread = f" ({min(later):.1f}–{max(later):.1f})" if len(later) > 1 else ""
        return [f"{self.alone:.1f} s", self.cell("first"), self.cell("later") + spread]


def measure(command: list[str], runs: int, peers: dict[str, list[str] | None], threads: Sequence[int] = ()) -> Result:
    """Each number of `threads` gets a later run of its own.

    A peer that fails, or whose output differs, is left out, unless it is one of `INEXACT_PEERS`.
    """
    settings: dict[str, list[str]] = {"first": [], "later": []}
    settings |= {f"{count} threads": ["--threads", str(count)] for count in threads}
    times: list[float] = []
    ratios: dict[str, list[float]] = {}
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as cache:
            alone, expected = timed(command, {})
            times.append(alone)
            for name, own in settings.items():
                seconds, output = timed([*OUTBOARD, *own, "--", *command], {"OUTBOARD_CACHE_DIR": cache})
                if output != expected:
                    sys.exit(f"{command}: the {name} run's output differs")
                ratios.setdefault(name, []).append(alone / seconds)
        for name, peer in peers.items():
            if not peer or max(ratios.get(name, [1.0])) < HOPELESS:
                continue
            is_inexact = name in INEXACT_PEERS
            seconds, output = timed(peer, INEXACT_PEERS[name]) if is_inexact else timed(peer, {}, status=None)
            if output == expected or is_inexact:
                ratios.setdefault(name, []).append(alone / seconds)
    return Result(statistics.median(times), ratios)
