"""The speed of loops whose iterations are independent in fact, but have no affine proof."""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BUILT, COLUMNS, COMPILERS, OUTBOARD, ROOT, Program, Result, Rows, measure, timed

FOLDER = ROOT / "benches/irregular"
LANGUAGES = {".c": "C", ".cpp": "C++", ".f90": "Fortran", ".rs": "Rust"}
# All of this program's iterations conflict, so it is not part of the suite.
CONFLICTING = "river_reaches"
# A program's argument is the share of its full work, in percent.
FULL, BRIEF, SMALL, TRIAL = 100, 25, 3, 5
# Unoptimised builds are many times slower, so their work is cut to take about these seconds.
UNOPTIMISED_SECONDS = 2.0
# A loop is hot once it has had three samples, of 4 ms each, and should run in parallel 50 ms later.
PROMPT_MILLISECONDS = 62
# The times in a dump are microseconds of the monotonic clock, modulo this.
DUMP_CLOCK_PERIOD = 100_000_000


@dataclass(frozen=True)
class Build:
    """The compiler and flags for C, C++ and Fortran, and the flags for rustc, or None to leave Rust out."""

    line: str
    rust_flags: str | None

    def takes(self, source: Path) -> bool:
        if source.suffix == ".rs":
            return self.rust_flags is not None
        return self.line.split()[0] in COMPILERS[source.suffix]

    def executable(self, source: Path) -> str:
        if source.suffix != ".rs":
            return Program(source.stem, "irregular", [], [], FOLDER).usual_command(build=self.line)[0]
        output = str(BUILT / (source.stem + re.sub(r"\W+", "-", f" rustc {self.rust_flags}")))
        flags = [*(self.rust_flags or "").split(), "-C", "strip=symbols"]
        subprocess.run(["rustc", *flags, "-o", output, str(source)], check=True)
        return output

    def command(self, source: Path, small: bool) -> list[str]:
        executable = self.executable(source)
        percent = SMALL if small else FULL
        if self == UNOPTIMISED and not small:
            percent = TRIAL
            # The second trial corrects for a time that is not proportional to the size.
            for _ in range(2):
                seconds = timed([executable, str(percent)], {})[0]
                percent = min(FULL, math.ceil(percent * UNOPTIMISED_SECONDS / seconds))
        return [executable, str(percent)]


USUAL = Build("gcc -O2", "-O")
OPENMP = Build("gcc -O2 -fopenmp", "-O --cfg threads")
UNOPTIMISED = Build("gcc -O0", "-C opt-level=0")
NATIVE = Build("gcc -O3 -march=native", "-C opt-level=3 -C target-cpu=native")
CLANG = Build("clang -O2", None)


def sources(only: str) -> list[Path]:
    every = [source for suffix in LANGUAGES for source in sorted(FOLDER.glob(f"*{suffix}"))]
    return [source for source in every if source.stem != CONFLICTING and re.search(only, source.stem)]


def speed_up(result: Result, name: str) -> float:
    return result.median(name) or sys.exit(f"the run `{name}` has no result")


def mean(results: list[Result], name: str) -> float:
    return statistics.geometric_mean(speed_up(result, name) for result in results)


def cells(result: Result, digits: int = 2) -> list[str]:
    """The cells under `COLUMNS`, with more digits than other tables have, because the cores bound these speed-ups."""
    first, later = (f"{speed_up(result, name):.{digits}f}" for name in ["first", "later"])
    ratios = result.ratios["later"]
    spread = f" ({min(ratios):.{digits}f}–{max(ratios):.{digits}f})" if len(ratios) > 1 else ""
    return [f"{result.alone:.1f} s", first, later + spread]


def irregular(options: argparse.Namespace) -> Rows:
    """Programs whose loops have no proof, beside the same source with OpenMP."""
    yield ["Program", "Language", *COLUMNS, "OpenMP", "Later run ÷ OpenMP"]
    results = []
    for source in sources(options.only):
        peers: dict[str, list[str] | None] = {"OpenMP": OPENMP.command(source, options.small)}
        result = measure(USUAL.command(source, options.small), options.runs, peers)
        results.append(result)
        later, openmp = speed_up(result, "later"), speed_up(result, "OpenMP")
        yield [source.stem, LANGUAGES[source.suffix], *cells(result), f"{openmp:.2f}", f"{later / openmp:.0%}"]
    if results:
        first, later, openmp = (mean(results, name) for name in ["first", "later", "OpenMP"])
        means = (f"**{value:.2f}**" for value in [first, later, openmp])
        yield ["**Geometric mean**", "", "", *means, f"**{later / openmp:.0%}**"]


def irregular_builds(options: argparse.Namespace) -> Rows:
    """The irregular programs from -O0, -O3 -march=native and clang, each against its own build run alone."""
    yield ["Build", "Programs", "First run", "Later run", "Least gain on a later run"]
    for build in [UNOPTIMISED, NATIVE, CLANG]:
        results = {
            source.stem: measure(build.command(source, options.small), options.runs, {})
            for source in filter(build.takes, sources(options.only))
        }
        if results:
            least, name = min((speed_up(result, "later"), name) for name, result in results.items())
            means = (f"**{mean([*results.values()], kind):.2f}**" for kind in ["first", "later"])
            yield [build.line, str(len(results)), *means, f"{name}: {least:.2f}"]


def irregular_cores(options: argparse.Namespace) -> Rows:
    """How later runs of the irregular programs gain from more threads, up to all that the machine has."""
    cores = len(os.sched_getaffinity(0))
    counts = [1 << power for power in range(1, (cores - 1).bit_length())]
    names = [*(f"{count} threads" for count in counts), "later", "first", "OpenMP"]
    yield ["Program", *names[:-3], f"{cores} threads", f"First run, {cores}", f"OpenMP, {cores}"]
    results = []
    for source in sources(options.only):
        command = USUAL.command(source, options.small)
        peers: dict[str, list[str] | None] = {"OpenMP": OPENMP.command(source, options.small)}
        results.append(measure(command, options.runs, peers, counts))
        yield [source.stem, *(f"{speed_up(results[-1], name):.1f}" for name in names)]
    if results:
        yield ["**Geometric mean**", *(f"**{mean(results, name):.1f}**" for name in names)]


def irregular_conflicts(options: argparse.Namespace) -> Rows:
    """What Outboard costs a loop whose iterations all conflict."""
    yield ["Program", *COLUMNS]
    if re.search(options.only, CONFLICTING):
        command = USUAL.command(FOLDER / f"{CONFLICTING}.c", options.small)
        # A loss of 2% is within the noise of three pairs of runs.
        yield [CONFLICTING, *cells(measure(command, 3 * options.runs, {}), digits=3)]


def added_megabytes(command: list[str], threads: int) -> float:
    """What Outboard adds to the peak resident memory of the program's process, in the worse of two runs."""
    launcher = [*OUTBOARD, "--threads", str(threads), "--"]
    peaks, outputs = [], set()
    with tempfile.TemporaryDirectory() as cache:
        peak = Path(cache, "peak")
        for prefix in [[], launcher, launcher]:
            line = [*prefix, "/usr/bin/time", "--format", "%M", "--output", str(peak), *command]
            outputs.add(timed(line, {"OUTBOARD_CACHE_DIR": cache})[1])
            peaks.append(int(peak.read_text()) / 1024)
    if len(outputs) > 1:
        sys.exit(f"{command}: the outputs differ")
    return max(peaks[1:]) - peaks[0]


def irregular_memory(options: argparse.Namespace) -> Rows:
    """The peak memory that Outboard adds to the irregular programs, for each thread."""
    yield ["Programs", "Threads", "Median added for each thread", "Most added for each thread"]
    threads = len(os.sched_getaffinity(0))
    added = {
        source.stem: added_megabytes(USUAL.command(source, options.small), threads) / threads
        for source in sources(options.only)
    }
    if added:
        largest, median = max(added, key=added.__getitem__), statistics.median(added.values())
        yield [str(len(added)), str(threads), f"{median:.1f} MB", f"{largest}: {added[largest]:.1f} MB"]


def milliseconds_to_parallel(command: list[str], cache: Path) -> float:
    """From the launcher's start to that of the first launch that commits a chunk, as the dump has it."""
    with tempfile.TemporaryDirectory() as dump:
        started = time.monotonic_ns() // 1000
        timed([*OUTBOARD, "--", *command], {"OUTBOARD_CACHE_DIR": str(cache), "OUTBOARD_DUMP": dump})
        logs = "".join(log.read_text() for log in Path(dump).glob("*.log"))
    launches = re.findall(r"at (\d+) us, launched for (\d+) ns[^{]*{ iterations: [1-9]", logs)
    begins = ((int(end) - int(nanos) // 1000 - started) % DUMP_CLOCK_PERIOD for end, nanos in launches)
    return min(begins, default=math.inf) / 1000


def irregular_start(options: argparse.Namespace) -> Rows:
    """How soon the irregular programs run in parallel."""
    yield ["Run", "Median", f"Within {PROMPT_MILLISECONDS} ms", "Latest"]
    times: dict[str, dict[str, float]] = {"First": {}, "Later": {}}
    for source in sources(options.only):
        command, pairs = [USUAL.executable(source), str(SMALL if options.small else BRIEF)], []
        for _ in range(options.runs):
            with tempfile.TemporaryDirectory() as cache:
                pairs.append([milliseconds_to_parallel(command, Path(cache)) for _ in times])
        for own, results in zip(times.values(), zip(*pairs, strict=True), strict=True):
            own[source.stem] = statistics.median(results)
    for run, own in times.items():
        if started := {name: value for name, value in own.items() if value < math.inf}:
            latest = max(started, key=started.__getitem__)
            prompt = sum(value <= PROMPT_MILLISECONDS for value in own.values())
            median = statistics.median(own.values())
            yield [run, f"{median:.0f} ms", f"{prompt} of {len(own)}", f"{latest}: {started[latest]:.0f} ms"]
