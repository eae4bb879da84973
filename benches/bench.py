"""Makes the tables of docs/speed.md."""

import argparse
import shutil

import calls
import hardware
import harmless
import loops
import networks
import packaged
import scaling
import servers
import split
from harness import BUILT, DOCS, Section

SECTIONS: dict[str, Section] = {
    section.__name__: section
    for section in [
        loops.targets,
        loops.suite,
        loops.builds,
        loops.coverage,
        loops.readiness,
        packaged.packaged,
        packaged.short_calls,
        calls.opencv,
        servers.baar,
        servers.links,
        servers.ranks,
        servers.choice,
        servers.loads,
        hardware.hardware,
        hardware.stages,
        networks.networks,
        networks.digits,
        split.dense,
        split.boards,
        split.uart,
        split.end_to_end,
        scaling.scaling,
        harmless.everyday,
        harmless.situations,
        harmless.reference,
    ]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--section", action="append", choices=SECTIONS, help="run only this table; may be repeated")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run only the programs whose names match")
    parser.add_argument("--runs", type=int, default=3, help="pairs of runs for each program (default 3)")
    parser.add_argument("--long", action="store_true", help="add the Jacobi runs with N = 4000")
    parser.add_argument("--write", action="store_true", help="put the tables and the chart in docs/")
    options = parser.parse_args()
    shutil.rmtree(BUILT, ignore_errors=True)
    BUILT.mkdir(parents=True)
    for name in options.section or SECTIONS:
        lines: list[str] = []
        for row in SECTIONS[name](options):
            lines.append("| " + " | ".join(row) + " |\n" + ("" if lines else "| --- " * len(row) + "|\n"))
            print(lines[-1], end="", flush=True)
        print()
        if options.write:
            page, start, end = DOCS / "speed.md", f"<!-- {name} -->\n", f"<!-- /{name} -->"
            before, rest = page.read_text().split(start)
            page.write_text(before + start + "".join(lines) + rest[rest.index(end) :])


if __name__ == "__main__":
    main()
