"""Generates loops with planted conflicts, and compares their plain runs with runs in checked chunks, bit for bit."""

import argparse
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from program import FEATURES, Program, fits, generate
from tally import Tally
from toolchain import Toolchain
from trial import DIFFERENCES, GENERATOR_FAILURES, Failure, Outcome, Tester

FAILURES = Path(__file__).resolve().parents[2] / "target/fuzz_checked"
PROGRESS_SECONDS = 30
# How many programs may be begun for each job while an earlier one is still running.
BACKLOG = 16


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--outboard", type=os.path.abspath, help="the executable to test")
    subject.add_argument(
        "--sanitize", action="store_true", help="test the generator: run each program twice, alone, under sanitizers"
    )
    parser.add_argument("--programs", required=True, type=int, help="how many programs to try")
    parser.add_argument("--seed", default=0, type=int, help="the first program's seed")
    parser.add_argument("--seconds", default=float("inf"), type=float, help="begin no program after this time")
    parser.add_argument("--keep", default=FAILURES, type=Path, metavar="DIR", help="where failures are kept")
    parser.add_argument("--jobs", default=len(os.sched_getaffinity(0)), type=int, help="programs at once")
    parser.add_argument("--timeout", default=60, type=float, help="seconds after which a run has failed")
    parser.add_argument(
        "--feature", action="append", default=[], choices=FEATURES, metavar="NAME", help="give it to every program"
    )
    parser.add_argument("--shrink", action="store_true", help="drop the features that a difference does not need")
    parser.add_argument("--least-checked", default=0, type=float, metavar="PERCENT", help="fail if fewer are checked")
    parser.add_argument("--without-check", metavar="NAME", help="switch a check off, and succeed if a program differs")
    options = parser.parse_args()
    options.feature = [FEATURES[name] for name in options.feature]
    if not all(fits(feature, options.feature[:at]) for at, feature in enumerate(options.feature)):
        parser.error("no program can have all of these features")
    if options.programs < 1 or options.jobs < 1 or options.seed < 0:
        parser.error("--programs and --jobs must be positive, and --seed must not be negative")
    return options


def names(program: Program) -> str:
    return " ".join(feature.name for feature in program.features)


def fuzz(tester: Tester, seed: int, options: argparse.Namespace) -> tuple[Program, Outcome]:
    program, keep = generate(seed, options.feature), options.keep / str(seed)
    outcome = tester.trial(program, keep)
    if outcome.failure:
        lines = [f"seed {seed}: {outcome.failure.value} ({names(program)})", *outcome.detail.splitlines()[:20]]
        print("\n    ".join([*lines, f"cd {keep}", *outcome.commands]), flush=True)
    if options.shrink and outcome.failure in (Failure.OTHER_STATUS, Failure.OTHER_OUTPUT):
        smaller = tester.shrink(program, keep / "shrunk")
        if smaller != program:
            print(f"seed {seed} shrinks to {names(smaller)}. See {keep / 'shrunk'}", flush=True)
    return program, outcome


def results(tester: Tester, options: argparse.Namespace) -> Iterator[tuple[Program, Outcome]]:
    """In the order of the seeds, until they or the time run out."""
    deadline = time.monotonic() + options.seconds

    def fuzz_in_time(seed: int) -> tuple[Program, Outcome] | None:
        return fuzz(tester, seed, options) if time.monotonic() < deadline else None

    seeds = deque(range(options.seed, options.seed + options.programs))
    pending: deque[Future[tuple[Program, Outcome] | None]] = deque()
    pool = ThreadPoolExecutor(options.jobs)
    try:
        while pending or (seeds and time.monotonic() < deadline):
            while seeds and time.monotonic() < deadline and len(pending) < BACKLOG * options.jobs:
                pending.append(pool.submit(fuzz_in_time, seeds.popleft()))
            if pending and (result := pending.popleft().result()):
                yield result
    finally:
        pool.shutdown(cancel_futures=True)


def main() -> None:
    options, tally = parse_options(), Tally()
    total, reported = tally.total, time.monotonic()
    failures: set[Failure | None] = set()
    with tempfile.TemporaryDirectory() as folder:
        toolchain = Toolchain(Path(folder), options.sanitize)
        tester = Tester(options.outboard, toolchain, options.timeout, options.without_check)
        try:
            for program, outcome in results(tester, options):
                tally.add(program, outcome)
                failures.add(outcome.failure)
                if options.without_check and outcome.failure in DIFFERENCES:
                    break
                if time.monotonic() > reported + PROGRESS_SECONDS:
                    reported = time.monotonic()
                    counts = f"{total.programs} done, {total.checked} checked, {total.failed} failed"
                    print(f"{counts}; --seed {program.seed + 1} resumes here", flush=True)
        except KeyboardInterrupt:
            sys.exit(f"{tally}\nInterrupted; --seed {options.seed + total.programs} resumes here")
    print(f"{tally}\n{sum(os.times()[:4]) / max(total.programs, 1):.3f} s of processor time for each program")
    if failures.intersection(GENERATOR_FAILURES):
        sys.exit("The generator must make only programs that work alone.")
    if options.without_check:
        if not failures.intersection(DIFFERENCES):
            sys.exit(f"No program differed without the check {options.without_check}.")
        print(f"Program {total.programs} differed without the check {options.without_check}, as one should.")
    elif total.failed:
        sys.exit("Every program must match.")
    elif 100 * total.checked < options.least_checked * max(total.programs, 1):
        sys.exit(f"At least {options.least_checked:g}% of the programs must be checked.")


main()
