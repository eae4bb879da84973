"""Runs a command with a time limit, and finds how many iterations make a program run long enough."""

import os
import select
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Outboard samples every 4 ms, and needs about three samples before it patches a loop.
LOOP_SECONDS = 0.05
MOST_PROCESSOR_SECONDS, MOST_WALL_SECONDS = 0.1, 0.4
FIRST_TRIAL_ITERATIONS = 2000
# The share of the whole run that a trial must take to be believed.
LEAST_TRIAL_SHARE = 0.05


@dataclass(frozen=True)
class Run:
    status: int | None
    """None after a timeout."""
    output: bytes
    errors: str


@dataclass(frozen=True)
class Runner:
    folder: Path
    timeout: float

    def run(self, command: list[str], name: str, variables: dict[str, str] | None = None) -> Run:
        """The output stays in the files `name`.out and `name`.err."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("OUTBOARD_")}
        output_path, errors_path = self.folder / f"{name}.out", self.folder / f"{name}.err"
        with output_path.open("wb") as output, errors_path.open("wb") as errors:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=inherited | (variables or {}),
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
        return Run(status if has_ended else None, output_path.read_bytes(), errors_path.read_text(errors="replace"))

    def calibrate(self) -> int | None:
        """Gives the iterations for a whole run, or None if the program fails."""
        iterations = FIRST_TRIAL_ITERATIONS
        while True:
            trial = self.run(["./program", str(iterations), "time"], "calibration")
            try:
                loop, processor, wall = map(float, trial.errors.split())
            except ValueError:
                return None
            share = max(loop / LOOP_SECONDS, processor / MOST_PROCESSOR_SECONDS, 1e-4)
            # On a busy machine the wall time of a short trial means little, so it only limits the result.
            if share >= LEAST_TRIAL_SHARE or wall > MOST_WALL_SECONDS / 8:
                return rounded(iterations / max(share, min(wall / MOST_WALL_SECONDS, 4 * share)))
            iterations = int(iterations * 1.5 * LEAST_TRIAL_SHARE / share)


def rounded(iterations: float) -> int:
    """Keeps three leading bits, so that a seed often gives the very same run again."""
    whole = max(int(iterations), 8)
    dropped = whole.bit_length() - 3
    return round(whole / (1 << dropped)) << dropped
