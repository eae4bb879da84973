"""Runs one program alone and under Outboard, and judges the two runs."""

import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from features import Feature
from program import Mode, Program, simpler
from toolchain import BuildError, Toolchain, compile_command

# What the dump of an accelerated nest shows.
ABILITIES = {
    "used threads": "task\n",
    "followed a pointer": "Follow(",
    "gathered": "gather.",
    "could escape": "escape(",
    "had a short entry": "short calls",
}
# Reasons for time that the driver spent.
NOT_THE_NEST = re.compile(
    "unwind tables|part of the C library|Outboard's own work|made at run time|not spent in a loop"
)


class Failure(Enum):
    NOT_BUILT = "it does not compile"
    FAILS_ALONE = "it fails, hangs or varies alone"
    TIMED_OUT = "it timed out under Outboard"
    OTHER_STATUS = "it ended in another way"
    OTHER_OUTPUT = "its output differs"
    NO_REPORT = "there is no report"
    REPORTED_BUG = "Outboard reports a bug"
    MISMATCH = "--verify found a mismatch"


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None
    is_accelerated: bool = False
    reason: str = ""
    """Why it is not accelerated."""
    abilities: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    status: int | None
    """None after a timeout."""
    output: str
    errors: str

    def __str__(self) -> str:
        return f"{self.output}{self.errors}{'timed out' if self.status is None else f'status {self.status}'}\n"


def variables(program: Program) -> dict[str, str]:
    """An empty cache and the dump do not change what Outboard decides."""
    chosen = {"OUTBOARD_CACHE_DIR": "cache", "OUTBOARD_DUMP": "."}
    if program.mode == Mode.PATIENT:
        chosen["OUTBOARD_PATIENT"] = "1"
        # Only a call that is below the threshold gets the short entry.
        if Feature.SHORT_CALLS not in program.features:
            chosen["OUTBOARD_LEAST_WORK"] = "0"
    return chosen


def judge(plain: Run, aided: Run, folder: Path) -> Outcome:
    report = folder / "report.json"
    text = report.read_text() if report.exists() else ""
    regions = json.loads(text)["regions"] if text else []
    faults = {
        Failure.TIMED_OUT: aided.status is None,
        Failure.OTHER_STATUS: aided.status != plain.status,
        Failure.MISMATCH: any(region.get("mismatches") for region in regions),
        Failure.REPORTED_BUG: "a bug" in text + aided.errors,
        Failure.OTHER_OUTPUT: aided != plain,
        Failure.NO_REPORT: not text,
    }
    places = [region["where"] for region in regions if "launches" in region]
    reasons = [str(region["reason"]) for region in regions if "reason" in region]
    dumps = "".join(path.read_text() for place in places for path in folder.glob(f"{place}.*"))
    return Outcome(
        failure=next((failure for failure, is_found in faults.items() if is_found), None),
        is_accelerated=bool(places),
        reason=next((reason for reason in reasons if not NOT_THE_NEST.search(reason)), "never hot"),
        abilities=tuple(name for name, mark in ABILITIES.items() if mark in dumps),
    )


@dataclass(frozen=True)
class Tester:
    outboard: str
    toolchain: Toolchain
    timeout: float

    def run(self, command: list[str], folder: Path, settings: dict[str, str]) -> Run:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OUTBOARD_")}
        with (folder / "output").open("w+b") as output, (folder / "errors").open("w+b") as errors:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=inherited | settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                process_group=0,
            )
            handle = os.pidfd_open(process.pid)
            has_ended = bool(select.select([handle], [], [], self.timeout)[0])
            os.close(handle)
            # A companion may outlive a crash. The leader is not yet reaped, so the group's number is still its own.
            os.killpg(process.pid, signal.SIGKILL)
            status = process.wait()
        texts = [(folder / name).read_text(errors="replace") for name in ["output", "errors"]]
        return Run(status if has_ended else None, *texts)

    def compare(self, program: Program, folder: Path, log: list[str]) -> Outcome:
        try:
            command = self.toolchain.build(program, folder)
        except BuildError as error:
            log.append(str(error))
            return Outcome(Failure.NOT_BUILT)
        plain = self.run(command, folder, {})
        log += [shlex.join(compile_command(program)), shlex.join(command), str(plain)]
        if plain.status != 0 or plain.errors or "differs" in plain.output:
            return Outcome(Failure.FAILS_ALONE)
        options = ["--threads", "2"] * (program.mode == Mode.PATIENT) + ["--verify"] * program.verifies
        command = [self.outboard, "run", *options, "--report", "report.json", "--", *command]
        settings = variables(program)
        aided = self.run(command, folder, settings | {"OUTBOARD_CACHE_DIR": str(folder / "cache")})
        log += [shlex.join(["env", *(f"{name}={value}" for name, value in settings.items()), *command]), str(aided)]
        return judge(plain, aided, folder)

    def trial(self, program: Program, keep: Path, wanted: Failure | None = None) -> Outcome:
        """The files of a failure go to `keep`, unless another kind is `wanted`."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            log: list[str] = []
            outcome = self.compare(program, folder, log)
            if outcome.failure and wanted in (None, outcome.failure):
                (folder / "runs.txt").write_text("\n".join(log))
                shutil.rmtree(keep, ignore_errors=True)
                shutil.copytree(folder, keep, ignore=shutil.ignore_patterns("cache", "output", "errors"))
        return outcome

    def shrink(self, program: Program, failure: Failure, keep: Path, trials: int) -> Program:
        """The smallest program found that fails in the same way. Its files replace those in `keep`."""
        candidates = simpler(program)
        for _ in range(trials):
            if not candidates:
                break
            candidate = candidates.pop(0)
            if self.trial(candidate, keep, failure).failure == failure:
                program = candidate
                candidates = simpler(program)
        return program
