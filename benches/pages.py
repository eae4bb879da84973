"""Puts figures in the manual. A page has room for the section NAME between `<!-- NAME -->` and `<!-- /NAME -->`."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import machine
from harness import DOCS, ROOT

UNMEASURED = "This has not been measured on this machine.\n"
# The README counts a packaged job as one that gains from this speed-up on. Runs vary by about 15%.
CLEAR_GAIN = 1.4

Table = list[dict[str, str]]


def table_lines(rows: Iterable[list[str]]) -> Iterator[str]:
    for position, cells in enumerate(rows):
        yield "| " + " | ".join(cells) + " |\n"
        if position == 0:
            yield "| --- " * len(cells) + "|\n"


def block(name: str) -> re.Pattern[str]:
    return re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)


def page_with(name: str) -> Path | None:
    pages = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
    return next((page for page in pages if block(name).search(page.read_text())), None)


def read(name: str) -> str:
    page = page_with(name) or sys.exit(f"no page has <!-- {name} -->")
    return str(block(name).findall(page.read_text())[0])


def write(name: str, text: str) -> None:
    page = page_with(name) or sys.exit(f"no page has <!-- {name} -->")
    page.write_text(block(name).sub(lambda _: text, page.read_text()))


def claim_for_this_machine(timed_sections: list[str]) -> None:
    """The manual's times are all from the one machine that it describes, so those of another machine are removed."""
    if read("machine") != machine.description():
        print("The manual's times were from another machine. Each of its tables is empty until it is measured here.")
        write("machine", machine.description())
        for name in filter(page_with, timed_sections):
            write(name, UNMEASURED)


def read_table(name: str) -> Table:
    """The rows, by the headings of their columns. A section that was not measured has none."""
    rows = [line[2:-2].split(" | ") for line in read(name).splitlines() if line.startswith("| ")]
    return [dict(zip(rows[0], row, strict=True)) for row in rows[2:]]


def number(cell: str) -> float:
    return float(cell.strip("*").split()[0])


def span(values: list[float]) -> str:
    return f"{min(values):.1f}× to {max(values):.1f}×"


def real_program_rows() -> Iterator[list[str]]:
    kinds = {
        "packaged": "jobs in real libraries and tools, such as R, scipy and GDAL",
        "solvers": "jobs in real solvers, such as OpenFOAM, LAMMPS and NWChem",
    }
    for name, kind in kinds.items():
        if table := read_table(name):
            *jobs, mean = (number(row["Later run"]) for row in table)
            gaining = [job for job in jobs if job >= CLEAR_GAIN]
            clear = f"Those with {CLEAR_GAIN}× or more: {len(gaining)}, and the best has {max(jobs):.1f}×"
            yield [f"{len(jobs)} {kind}", f"**{mean:.2f}×** as a geometric mean. {clear}"]


def write_headline() -> None:
    """Sums up the tables of docs/speed.md for the README."""
    rows = [["Work", "Speed-up"], *real_program_rows()]
    if suite := read_table("suite"):
        programs = [row for row in suite if not row["Program"].startswith("**")]
        mean = {column: cell.strip("*") for column, cell in suite[len(programs)].items()}
        result = f"**{mean['Later run']}×** as a geometric mean, and {mean['First run']}× on a first run"
        peer = f"Polly, which has the source, gets {mean['Polly']}×"
        rows.append([f"{len(programs)} numerical programs, built with `gcc -O2`", f"{result}. {peer}"])
    if irregular := read_table("irregular"):
        mean = {column: cell.strip("*") for column, cell in irregular[-1].items()}
        result = f"**{mean['Later run']}×** as a geometric mean, and {mean['First run']}× on a first run"
        peer = f"OpenMP, which has the source, gets {mean['OpenMP']}×"
        rows.append([f"{len(irregular) - 1} programs whose loops have no proof", f"{result}. {peer}"])
    if programs := read_table("opencv"):
        rows.append([f"{len(programs)} OpenCV programs", span([number(row["Later run"]) for row in programs])])
    if networks := read_table("networks"):
        speeds = [f"{number(row['Speed-up']):.1f}× for {row['Network']}" for row in networks if row["Batch"] == "1"]
        rows.append(["Neural networks, against onnxruntime", ", and ".join(speeds)])
    write("headline", "".join(table_lines(rows)))
