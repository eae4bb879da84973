"""Counts outcomes by mode and feature."""

from collections import Counter
from dataclasses import dataclass, field

from features import Feature
from program import Mode, Program
from trial import ABILITIES, Outcome

LISTED_REASONS = 12


@dataclass
class Counts:
    programs: int = 0
    accelerated: int = 0
    failed: int = 0

    def add(self, outcome: Outcome) -> None:
        self.programs += 1
        self.accelerated += outcome.is_accelerated
        self.failed += outcome.failure is not None


@dataclass
class Tally:
    total: Counts = field(default_factory=Counts)
    rows: dict[tuple[str, Mode], Counts] = field(default_factory=dict)
    reasons: Counter[str] = field(default_factory=Counter)
    abilities: Counter[str] = field(default_factory=Counter)
    failed_seeds: list[int] = field(default_factory=list)

    def counts(self, row: str, mode: Mode) -> Counts:
        return self.rows.setdefault((row, mode), Counts())

    def add(self, program: Program, outcome: Outcome) -> None:
        self.total.add(outcome)
        for row in ["all", *program.features, program.compiler, *["--verify"] * program.verifies]:
            self.counts(row, program.mode).add(outcome)
        self.abilities.update(outcome.abilities)
        if outcome.failure:
            self.failed_seeds.append(program.seed)
        elif not outcome.is_accelerated:
            self.reasons[outcome.reason] += 1

    def __str__(self) -> str:
        lines = ["Why programs were not accelerated:"]
        lines += [f"{count:7}  {reason}" for reason, count in self.reasons.most_common(LISTED_REASONS)]
        lines.append(f"\n{'Accelerated':18}{''.join(f'{mode:>18}' for mode in Mode)}{'failed':>9}")
        others = sorted({row for row, _ in self.rows} - {*Feature, "all"})
        for row in [*Feature, *others, "all"]:
            cells = [self.counts(row, mode) for mode in Mode]
            if any(cell.programs for cell in cells):
                shares = "".join(f"{f'{cell.accelerated} of {cell.programs}':>18}" for cell in cells)
                lines.append(f"{row:18}{shares}{sum(cell.failed for cell in cells):9}")
        lines.append("Of those accelerated, " + ", ".join(f"{self.abilities[name]} {name}" for name in ABILITIES))
        if self.failed_seeds:
            lines.append("Failed seeds: " + " ".join(map(str, self.failed_seeds)))
        lines.append(f"{self.total.programs - self.total.failed} passed, {self.total.failed} failed")
        return "\n".join(lines)
