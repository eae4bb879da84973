"""Runs one program alone and under Outboard, and judges the two runs."""

import json
import shlex
import shutil
import tempfile
from dataclasses import dataclass, replace
from enum import Enum
from itertools import zip_longest
from pathlib import Path

from exits import EXIT_STATUS
from program import Program, without
from running import Run, Runner
from source import LOOP_FUNCTION
from toolchain import BuildError, Toolchain, run

# Chunks are made longer where iterations are so short that a run would have more of them.
MOST_CHUNKS = 250_000


class Failure(Enum):
    NOT_BUILT = "it does not compile"
    FAILS_ALONE = "it fails, hangs or varies alone"
    TIMED_OUT = "it timed out under Outboard"
    OTHER_STATUS = "it ended in another way"
    OTHER_OUTPUT = "its output differs"
    REPORTED_BUG = "Outboard reports a bug"
    NO_REPORT = "there is no report"


GENERATOR_FAILURES = (Failure.NOT_BUILT, Failure.FAILS_ALONE)
DIFFERENCES = (Failure.TIMED_OUT, Failure.OTHER_STATUS, Failure.OTHER_OUTPUT)


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None
    detail: str = ""
    commands: tuple[str, ...] = ()
    """They repeat the trial in its folder."""
    is_checked: bool = False
    is_checked_in_loop_function: bool = False
    chunks: int = 0
    conflicts: int = 0
    reason: str = ""
    """Why it is not checked."""


def is_sound(plain: Run) -> bool:
    return plain.status in (0, EXIT_STATUS) and not plain.errors and b"broken rule" not in plain.output


def difference(plain: Run, other: Run) -> str:
    if other.status != plain.status:
        return f"status {plain.status} became {other.status}\n{other.errors[:1000]}"
    lines = zip_longest(plain.output.splitlines(), other.output.splitlines(), fillvalue=b"(nothing)")
    for number, (expected, found) in enumerate(lines, 1):
        if expected != found:
            return f"line {number} is {found[:200]!r}, not {expected[:200]!r}"
    return other.errors[:1000]


def judge(plain: Run, aided: Run, report: Path) -> Outcome:
    text = report.read_text() if report.exists() else ""
    try:
        regions = json.loads(text)["regions"]
    except ValueError:
        regions = None
    faults = {
        Failure.TIMED_OUT: aided.status is None,
        Failure.OTHER_STATUS: aided.status != plain.status,
        Failure.OTHER_OUTPUT: aided.output != plain.output,
        Failure.REPORTED_BUG: "a bug" in text + aided.errors,
        Failure.NO_REPORT: regions is None,
    }
    failure = next((failure for failure, is_found in faults.items() if is_found), None)
    checked = [one for one in regions or [] if one.get("way") == "checked" and one["status"] == "accelerated"]
    own = [one for one in regions or [] if LOOP_FUNCTION in (one.get("symbol") or "")]
    return Outcome(
        failure=failure,
        detail=difference(plain, aided) if failure else "",
        is_checked=bool(checked),
        is_checked_in_loop_function=any(one in checked for one in own),
        chunks=sum(one["chunks"] for one in checked),
        conflicts=sum(one["conflicts"] for one in checked),
        reason=next((one["unchecked"]["reason"] for one in own if "unchecked" in one), "it was not tried"),
    )


@dataclass(frozen=True)
class Tester:
    outboard: str | None
    """Without it, a program is compared with a second run of itself."""
    toolchain: Toolchain
    timeout: float
    without_check: str | None

    def variables(self, program: Program, iterations: int) -> dict[str, str]:
        chunk_iterations = max(program.chunk_iterations, iterations // MOST_CHUNKS)
        variables = {"OUTBOARD_PATIENT": "1", "OUTBOARD_CHUNK_ITERATIONS": str(chunk_iterations)}
        if self.without_check:
            variables["OUTBOARD_WITHOUT_CHECK"] = self.without_check
        return variables

    def compare(self, program: Program, folder: Path, commands: list[str]) -> Outcome:
        build, runner = self.toolchain.prepare(program, folder), Runner(folder, self.timeout)
        commands.append(shlex.join(build))
        try:
            run(build, folder)
        except BuildError as error:
            return Outcome(Failure.NOT_BUILT, str(error))
        iterations = runner.calibrate()
        if iterations is None:
            return Outcome(Failure.FAILS_ALONE, (folder / "calibration.err").read_text(errors="replace"))
        command = ["./program", str(iterations)]
        commands.append(f"{shlex.join(command)} > plain.out")
        plain = runner.run(command, "plain")
        if not is_sound(plain):
            return Outcome(Failure.FAILS_ALONE, f"status {plain.status}\n{plain.errors}")
        outcome = Outcome()
        if self.outboard:
            options = ["--no-cache", "--threads", str(program.threads), "--report", "report.json"]
            aided, variables = [self.outboard, "run", *options, "--", *command], self.variables(program, iterations)
            settings = [f"{name}={value}" for name, value in variables.items()]
            commands.append(f"{shlex.join([*settings, *aided])} > aided.out")
            outcome = judge(plain, runner.run(aided, "aided", variables), folder / "report.json")
        if outcome.failure or not self.outboard:
            again = runner.run(command, "again")
            if again != plain:
                return Outcome(Failure.FAILS_ALONE, difference(plain, again))
        return outcome

    def trial(self, program: Program, keep: Path) -> Outcome:
        """The files of a failure go to `keep`."""
        with tempfile.TemporaryDirectory() as name:
            commands: list[str] = []
            outcome = self.compare(program, Path(name), commands)
            if outcome.failure:
                shutil.rmtree(keep, ignore_errors=True)
                shutil.copytree(name, keep)
                (keep / "repeat.sh").write_text("\n".join([*commands, "cmp plain.out aided.out\n"]))
        return replace(outcome, commands=tuple(commands))

    def shrink(self, program: Program, keep: Path) -> Program:
        """Drops each feature without which the program still differs. The files of the result go to `keep`."""
        for feature in program.features[:-1]:
            smaller = without(program, feature)
            with tempfile.TemporaryDirectory() as name:
                if self.trial(smaller, Path(name)).failure in DIFFERENCES:
                    shutil.rmtree(keep, ignore_errors=True)
                    shutil.copytree(name, keep)
                    program = smaller
        return program
