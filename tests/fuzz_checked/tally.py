"""Counts outcomes, in all and by feature."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from program import FEATURES, Program
from source import LOOP_FUNCTION
from trial import Outcome

LISTED_REASONS = 12


@dataclass
class Counts:
    programs: int = 0
    checked: int = 0
    chunks: int = 0
    conflicts: int = 0
    failed: int = 0

    def add(self, outcome: Outcome) -> None:
        self.programs += 1
        self.checked += outcome.is_checked
        self.chunks += outcome.chunks
        self.conflicts += outcome.conflicts
        self.failed += outcome.failure is not None

    def row(self, name: str) -> str:
        return f"{name:24}{self.programs:10}{self.checked:10}{self.chunks:13}{self.conflicts:13}{self.failed:8}"


@dataclass
class Tally:
    total: Counts = field(default_factory=Counts)
    rows: defaultdict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    checked_in_loop_function: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    failed_seeds: list[int] = field(default_factory=list)

    def add(self, program: Program, outcome: Outcome) -> None:
        self.total.add(outcome)
        self.checked_in_loop_function += outcome.is_checked_in_loop_function
        for row in {*(feature.name for feature in program.features), program.compiler, program.flags[0]}:
            self.rows[row].add(outcome)
        if outcome.failure:
            self.failed_seeds.append(program.seed)
        elif not outcome.is_checked and outcome.reason:
            self.reasons[re.sub("0x[0-9a-f]+", "ADDRESS", outcome.reason)] += 1

    def __str__(self) -> str:
        total = self.total
        lines = ["Why programs were not checked:"] * bool(self.reasons)
        lines += [f"{count:7}  {reason}" for reason, count in self.reasons.most_common(LISTED_REASONS)]
        lines.append(f"\n{'':24}{'programs':>10}{'checked':>10}{'chunks':>13}{'conflicts':>13}{'failed':>8}")
        names = [*(name for name in FEATURES if name in self.rows), *sorted(self.rows.keys() - FEATURES.keys())]
        lines += [*(self.rows[name].row(name) for name in names), total.row("all")]
        lines.append(f"{total.checked} had a checked region, {self.checked_in_loop_function} in {LOOP_FUNCTION} itself")
        if self.failed_seeds:
            lines.append("Failed seeds: " + " ".join(map(str, self.failed_seeds)))
        lines.append(f"{total.programs - total.failed} passed, {total.failed} failed")
        return "\n".join(lines)
