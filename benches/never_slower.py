"""Whether Outboard ever costs time, on an idle or a busy machine, and whether it saves what its reports claim."""

import argparse
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean, median, quantiles

from harness import BUILT, COLUMNS, OUTBOARD, PEERS_PYTHON, ROOT, SOURCES, Program, Rows, programs, timed
from packaged import chosen_jobs

# A run may be slower by this share of the time alone, plus these seconds.
SLOWER_SHARE, SLOWER_SECONDS = 0.02, 0.015
# A claimed saving may be off by this share of the time alone.
CLAIM_ERROR = 0.15
# A cache from a busy machine may make a run this much slower than one from an idle machine.
CACHE_LOSS = 0.10
KINDS = ["first", "later"]

SOLVER_SOURCES = ROOT / "benches/solvers"
SOLVERS = {
    "`hydro`, shocks on an unstructured mesh": Program("hydro", "solvers", ["10", "200"], [], SOLVER_SOURCES),
    "`flow`, an implicit flow solver": Program("flow", "solvers", ["16", "30"], [], SOLVER_SOURCES),
    "`multigrid`, V-cycles": Program("multigrid", "solvers", ["32", "20"], [], SOLVER_SOURCES),
}
SPECIAL = {
    "A stencil over a `vector` of vectors": Program("nested_vectors", "special", ["200", "2000"], ["1000", "4000"]),
    "Fortran's `matmul`": Program("markov", "special", ["200", "50"], ["800", "60"]),
}
THREADED_OPENCV = "PyPI's OpenCV, which has its own threads"
# Programs that gain, and so have something to lose by a bad cache.
GAINING_PACKAGED, GAINING_SUITE = "R `dist`|ImageMagick|Octave|MOPAC", "^(jacobi2d|product_ikj|lu|heat3d|adi)$"
# It also ends by itself if this script is killed.
SPINNER = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(1000000))"


@dataclass
class Job:
    """A command, and the figures of its runs so far, by the name of their series and in the order of the rounds."""

    title: str
    command: list[str]
    status: int = 0
    output: bytes | None = None
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    processor: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    claims: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def run(self, series: str, launcher: list[str], settings: dict[str, str]) -> None:
        before = processor_seconds()
        seconds, output = timed([*launcher, *self.command], settings, self.status)
        self.seconds[series].append(seconds)
        self.processor[series].append(processor_seconds() - before)
        self.output = self.output or output
        if output != self.output:
            sys.exit(f"{self.title}: the output of the run `{series}` differs")

    def run_alone(self) -> None:
        self.run("alone", [], {})

    def run_aided(self, launcher: list[str], prefix: str = "") -> None:
        with empty_cache(launcher) as settings:
            for kind in KINDS:
                self.run(prefix + kind, [*launcher, "--"], settings)

    def run_for_claims(self) -> None:
        """These runs' times are not used, because a report makes Outboard finish its analysis before it exits."""
        report = BUILT / "report.json"
        with empty_cache(OUTBOARD) as settings:
            for kind in KINDS:
                report.unlink(missing_ok=True)
                self.run(f"reported {kind}", [*OUTBOARD, "--report", str(report), "--"], settings)
                self.claims[kind].append(json.loads(report.read_text())["saved_seconds"])

    def run_after_busy(self) -> None:
        with empty_cache(OUTBOARD) as settings:
            with busy_machine():
                self.run("busy", [*OUTBOARD, "--"], settings)
            self.run("after busy", [*OUTBOARD, "--"], settings)

    def alone(self) -> float:
        return median(self.seconds["alone"])

    def speed_up(self, series: str, base: str = "alone") -> float:
        return median_ratio(self.seconds[base], self.seconds[series])

    def savings(self, kind: str) -> list[float]:
        return [alone - aided for alone, aided in zip(self.seconds["alone"], self.seconds[kind], strict=True)]

    def allowance_used(self, kind: str) -> float:
        return -median(self.savings(kind)) / (SLOWER_SHARE * self.alone() + SLOWER_SECONDS)

    def is_within_bound(self, kind: str) -> bool:
        return self.allowance_used(kind) <= 1

    def claim_error(self, kind: str) -> float:
        return (median(self.claims[kind]) - median(self.savings(kind))) / self.alone()

    def is_claim_close(self, kind: str) -> bool:
        return abs(self.claim_error(kind)) <= CLAIM_ERROR

    def claims_gain_for_loss(self, kind: str) -> bool:
        return median(self.claims[kind]) > 0 > quantiles(self.savings(kind))[2]

    def alone_cell(self) -> str:
        return f"{self.alone():.1f} s" if self.alone() >= 1 else f"{1000 * self.alone():.0f} ms"

    def cell(self, kind: str) -> str:
        return f"{self.speed_up(kind):.2f}, {-1000 * median(self.savings(kind)):+.0f} ms"

    def claim_cell(self, kind: str) -> str:
        claimed, measured = median(self.claims[kind]), median(self.savings(kind))
        verdict = "within" if self.is_claim_close(kind) else "BEYOND"
        error = f"{self.claim_error(kind):+.0%} of the time alone, {verdict} {CLAIM_ERROR:.0%}"
        warning = ", A GAIN CLAIMED FOR A LOSS" if self.claims_gain_for_loss(kind) else ""
        return f"claims {1000 * claimed:.0f} ms and saves {1000 * measured:.0f} ms: {error}{warning}"


def median_ratio(above: list[float], below: list[float]) -> float:
    return median(one / other for one, other in zip(above, below, strict=True))


def processor_seconds() -> float:
    """Counts a child once it has been waited for, so the spinners are not in a run's figure."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def empty_cache(launcher: list[str]) -> Iterator[dict[str, str]]:
    """It has no kernels, but has the agent's file, which is written once for an installation and not for a program."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"OUTBOARD_CACHE_DIR": folder}
        timed([*launcher, "true"], settings)
        yield settings


@contextmanager
def busy_machine() -> Iterator[None]:
    """Each spinner keeps to a core. Otherwise a program has a whole core or half of one, by chance.

    They stay in this session, because Linux may share out the cores by session before it does by process.
    """
    spinners: list[subprocess.Popen[bytes]] = []
    try:
        for core in os.sched_getaffinity(0):
            spinners.append(subprocess.Popen([sys.executable, "-c", SPINNER, str(os.getpid())]))
            os.sched_setaffinity(spinners[-1].pid, {core})
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def interleave(turns: list[Callable[[], None]], runs: int, between: Callable[[], None] = lambda: None) -> None:
    """Takes three rounds for each of `runs`, and reverses every other one, so that drift favours neither side."""
    for number in range(3 * runs):
        for turn in reversed(turns) if number % 2 else turns:
            turn()
        if number % 3 == 2:
            between()


def is_chosen(title: str, options: argparse.Namespace) -> bool:
    return bool(re.search(options.only, title.replace("`", "")))


def built_jobs(table: dict[str, Program], options: argparse.Namespace) -> list[Job]:
    chosen = {title: program for title, program in table.items() if is_chosen(title, options)}
    return [Job(title, program.usual_command(options.small, "gcc -O3")) for title, program in chosen.items()]


def named_jobs(options: argparse.Namespace) -> list[Job]:
    jobs = built_jobs(SOLVERS | SPECIAL, options)
    if is_chosen(THREADED_OPENCV, options):
        sizes = ["100", "480", "270"] if options.small else ["800", "1280", "720"]
        jobs.append(Job(THREADED_OPENCV, [PEERS_PYTHON, str(SOURCES / "gradients.py"), *sizes]))
    return jobs


def sample(jobs: list[Job], options: argparse.Namespace) -> list[Job]:
    """For jobs that have only one size, `--small` takes two of them."""
    return jobs[:2] if options.small else jobs


def packaged_jobs(options: argparse.Namespace, among: str = "") -> list[Job]:
    jobs = chosen_jobs(lambda title: is_chosen(title, options) and bool(re.search(among, title)))
    return sample([Job(job.title, job.command) for job in jobs], options)


@cache
def write_everyday_inputs() -> None:
    subprocess.run(ROOT / "benches/everyday.sh", cwd=BUILT, check=True)


def everyday_jobs(options: argparse.Namespace) -> list[Job]:
    commands = map(shlex.split, (ROOT / "benches/everyday.txt").read_text().splitlines()[1:])
    # The status 1 is how `diff` says that its files differ.
    every = (Job(f"`{Path(command[0]).name}`", command, int(command[0] == "diff")) for command in commands)
    if jobs := [job for job in every if is_chosen(job.title, options)]:
        write_everyday_inputs()
    return sample(jobs, options)


def suite_jobs(options: argparse.Namespace, among: str = "") -> list[Job]:
    chosen = (program for program in programs("suite", options.only) if re.search(among, program.name))
    return [Job(program.name, program.usual_command(options.small)) for program in chosen]


def print_tally(what: str, jobs: list[Job], is_met: Callable[[Job, str], bool]) -> None:
    for kind in KINDS:
        missed = [job.title for job in jobs if not is_met(job, kind)]
        names = f". Not: {'; '.join(missed)}" if missed else ""
        print(f"{what}, {kind} run: {len(jobs) - len(missed)} of {len(jobs)}{names}")


def print_claim_tallies(jobs: list[Job]) -> None:
    print_tally(f"Claims within {CLAIM_ERROR:.0%}", jobs, Job.is_claim_close)
    print_tally("No gain claimed for a loss", jobs, lambda job, kind: not job.claims_gain_for_loss(kind))


def measure_costs(jobs: list[Job], runs: int) -> None:
    for job in jobs:
        interleave([job.run_alone, partial(job.run_aided, OUTBOARD)], runs, job.run_for_claims)
        print(f"{job.title}: {job.alone_cell()} alone")
        for kind in KINDS:
            bound = "within" if job.is_within_bound(kind) else "BEYOND"
            processor = median_ratio(job.processor[kind], job.processor["alone"])
            cost = f"speed-up {job.cell(kind)}, {bound} the bound; {processor:.2f} of the processor time"
            print(f"  {kind}: {cost}; {job.claim_cell(kind)}", flush=True)
    print()
    print_tally(f"No slower than {SLOWER_SHARE:.0%} plus {1000 * SLOWER_SECONDS:.0f} ms", jobs, Job.is_within_bound)
    print_claim_tallies(jobs)
    print()


def cost_row(title: str, job: Job) -> list[str]:
    within = [kind for kind in KINDS if job.is_within_bound(kind)]
    verdict = "both" if within == KINDS else f"only the {within[0]}" if within else "neither"
    return [title, job.alone_cell(), *map(job.cell, KINDS), verdict]


def group_rows(title: str, jobs: list[Job]) -> Rows:
    """Jobs are ranked by how much of the bound their slower run uses."""
    ranked = sorted(jobs, key=lambda job: max(map(job.allowance_used, KINDS)))
    for rank, job in [("median", ranked[len(ranked) // 2]), ("worst", ranked[-1])]:
        yield cost_row(f"{title}, the {rank}: {job.title}", job)
    counts = [sum(all(map(job.is_within_bound, kinds)) for job in jobs) for kinds in [["first"], ["later"], KINDS]]
    yield [f"{title} within the bound", "", *(f"{count} of {len(jobs)}" for count in counts)]


def costs(options: argparse.Namespace, is_busy: bool) -> Rows:
    named = named_jobs(options)
    groups = {"Packaged jobs": packaged_jobs(options), "Everyday commands": everyday_jobs(options)}
    with busy_machine() if is_busy else nullcontext():
        measure_costs(named + [job for jobs in groups.values() for job in jobs], options.runs)
    yield ["Program", *COLUMNS, "Within the bound"]
    for job in named:
        yield cost_row(job.title, job)
    for title, jobs in groups.items():
        if jobs:
            yield from group_rows(title, jobs)


def never_slower(options: argparse.Namespace) -> Rows:
    """What Outboard costs solvers, packaged jobs and everyday commands, and what it claims to save."""
    return costs(options, is_busy=False)


def busy(options: argparse.Namespace) -> Rows:
    """The same as `never_slower`, while another process spins for each core."""
    return costs(options, is_busy=True)


def busy_cache(options: argparse.Namespace) -> Rows:
    """The time of a run on the idle machine, with a cache that a run on the busy machine left."""
    times = ["Alone", "First run", "Idle cache", "Busy cache"]
    yield ["Program", *times, "Time against the idle cache", f"Within {CACHE_LOSS:.0%}", "Time against a first run"]
    jobs = built_jobs(SOLVERS, options) + packaged_jobs(options, GAINING_PACKAGED) + suite_jobs(options, GAINING_SUITE)
    for job in jobs:
        job.run_alone()
        interleave([partial(job.run_aided, OUTBOARD), job.run_after_busy], options.runs)
        seconds = (f"{median(job.seconds[series]):.2f} s" for series in ["alone", *KINDS, "after busy"])
        first, later = (median_ratio(job.seconds["after busy"], job.seconds[kind]) - 1 for kind in KINDS)
        yield [job.title, *seconds, f"{later:+.0%}", "yes" if later <= CACHE_LOSS else "no", f"{first:+.0%}"]


def compared(job: Job, kind: str) -> list[float]:
    return [job.speed_up(kind), job.speed_up(f"other {kind}"), job.speed_up(kind, base=f"other {kind}")]


def against(options: argparse.Namespace) -> Rows:
    """The suite with this build and with the one that `--against` names, and this build's claims."""
    columns = [f"{kind.capitalize()}{own}" for kind in KINDS for own in [" run", ", other", ", against the other"]]
    yield ["Program", "Alone", *columns, "First run's claim", "Later run's claim"]
    jobs, table = suite_jobs(options), []
    for job in jobs:
        other = partial(job.run_aided, [options.against, "run"], "other ")
        interleave([partial(job.run_aided, OUTBOARD), job.run_alone, other], options.runs, job.run_for_claims)
        table.append([ratio for kind in KINDS for ratio in compared(job, kind)])
        yield [job.title, job.alone_cell(), *(f"{ratio:.2f}" for ratio in table[-1]), *map(job.claim_cell, KINDS)]
    if jobs:
        means = (f"**{geometric_mean(column):.2f}**" for column in zip(*table, strict=True))
        yield ["**Geometric mean**", "", *means, "", ""]
        print()
        print_claim_tallies(jobs)
