"""Generates programs around random loop nests, and compares their plain and accelerated runs bit for bit."""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from features import Feature, fits
from program import Mode, Program, generate, source
from tally import Tally
from toolchain import Toolchain
from trial import Failure, Outcome, Tester

FAILURES = Path(__file__).resolve().parents[2] / "target/fuzz"
PROGRESS_SECONDS = 30
# A run in which fewer programs gain has tested little. Small or filtered runs are exempt.
LEAST_ACCELERATED = {Mode.DEFAULT: 0.2, Mode.PATIENT: 0.4}
LEAST_JUDGED = 40


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outboard", required=True, type=os.path.abspath, help="the executable to test")
    parser.add_argument("--programs", required=True, type=int, help="how many programs to try")
    parser.add_argument("--seed", default=0, type=int, help="the first program's seed; even seeds use default settings")
    parser.add_argument(
        "--feature", action="append", default=[], type=Feature, choices=Feature, help="give it to every program"
    )
    # Programs sleep while the worker compiles, so one job for each core would leave gaps.
    parser.add_argument("--jobs", default=len(os.sched_getaffinity(0)) * 3 // 2, type=int, help="programs at once")
    parser.add_argument("--shrink", default=30, type=int, help="the most trials spent on making a failure smaller")
    parser.add_argument("--timeout", default=60, type=float, help="seconds after which a run has failed")
    options = parser.parse_args()
    if not all(fits(feature, set(options.feature)) for feature in options.feature):
        parser.error("no program can have all of these features")
    return options


def fuzz(tester: Tester, seed: int, options: argparse.Namespace) -> tuple[Program, Outcome]:
    program, keep = generate(seed, options.feature), FAILURES / str(seed)
    outcome = tester.trial(program, keep)
    if outcome.failure:
        traits = " ".join([program.mode, program.compiler, program.level, program.element, *sorted(program.features)])
        print(f"seed {seed}: {outcome.failure.value} ({traits}). See {keep}", flush=True)
        if options.shrink and outcome.failure not in (Failure.TIMED_OUT, Failure.NOT_BUILT):
            least = tester.shrink(program, outcome.failure, keep, options.shrink)
            print(f"seed {seed} shrinks to:\n{source(least)}", flush=True)
    return program, outcome


def processor_seconds() -> float:
    return sum(os.times()[:4])


def main() -> None:
    options, tally = parse_options(), Tally()
    seeds, reported = range(options.seed, options.seed + options.programs), time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        tester = Tester(options.outboard, Toolchain(Path(folder)), options.timeout)
        try:
            for program, outcome in pool.map(lambda seed: fuzz(tester, seed, options), seeds):
                tally.add(program, outcome)
                if time.monotonic() > reported + PROGRESS_SECONDS:
                    reported, total = time.monotonic(), tally.total
                    counts = f"{total.programs} done, {total.accelerated} accelerated, {total.failed} failed"
                    print(f"{counts}; --seed {program.seed + 1} resumes here", flush=True)
        except KeyboardInterrupt:
            pool.shutdown(cancel_futures=True)
            sys.exit(f"{tally}\nInterrupted; --seed {options.seed + tally.total.programs} resumes here")
    print(f"{tally}\n{processor_seconds() / max(len(seeds), 1):.3f} s of processor time for each program")
    if tally.total.failed:
        sys.exit("Every program must match.")
    for mode, share in LEAST_ACCELERATED.items():
        counts_in_mode = tally.counts("all", mode)
        is_judged = counts_in_mode.programs >= LEAST_JUDGED and not options.feature
        if is_judged and counts_in_mode.accelerated < share * counts_in_mode.programs:
            sys.exit(f"At least {share:.0%} of the programs in {mode} mode must be accelerated.")


main()
