"""Measures Outboard, and prints the results as tables. By default it makes the tables that the manual shows."""

import argparse
import shutil
import time
from pathlib import Path

import calls
import hardware
import harmless
import irregular
import loops
import networks
import never_slower
import packaged
import pages
import scaling
import servers
import split
from harness import BUILT, OUTBOARD, Section

# These measure time, so they need a machine that is otherwise idle, and their figures hold for that machine only.
TIMED: list[Section] = [
    loops.example,
    loops.suite,
    loops.libraries,
    irregular.irregular,
    irregular.irregular_builds,
    irregular.irregular_conflicts,
    irregular.irregular_start,
    irregular.irregular_memory,
    packaged.solvers,
    packaged.packaged,
    calls.opencv,
    networks.networks,
    servers.servers,
    never_slower.never_slower,
    never_slower.busy,
    never_slower.busy_cache,
    never_slower.against,
    loops.products,
    loops.builds,
    loops.coverage,
    loops.readiness,
    packaged.short_calls,
    calls.opencv_memory,
    servers.links,
    servers.ranks,
    servers.choice,
    hardware.stages,
    networks.digits,
    split.end_to_end,
    scaling.scaling,
    irregular.irregular_cores,
    harmless.situations,
    harmless.reference,
]
# These count cycles, cells or loads in a simulator or a synthesis tool, so a busy machine gives the same figures.
COUNTED: list[Section] = [hardware.hardware, split.boards, split.uart, split.dense, servers.loads]
SECTIONS = {section.__name__: section for section in TIMED + COUNTED}


def executable(name: str) -> str:
    """The path is absolute, because the commands run in another folder."""
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return str(Path(found).absolute())


def parse_options() -> argparse.Namespace:
    listing = "".join(f"  {name:21}{(own.__doc__ or '').splitlines()[0]}\n" for name, own in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"sections:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--section", action="append", choices=SECTIONS, metavar="NAME", help="make only this table; may be repeated"
    )
    which.add_argument("--all", action="store_true", help="also make the tables that the manual does not show")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run only the programs whose names match")
    parser.add_argument("--runs", type=int, default=3, help="pairs of runs for each program (default 3)")
    parser.add_argument("--long", action="store_true", help="add N = 2000 and N = 4000 to the section `servers`")
    parser.add_argument("--small", action="store_true", help="use tiny sizes, to try a change to these scripts")
    parser.add_argument("--write", action="store_true", help="put the tables, the chart and the machine in the manual")
    parser.add_argument("--outboard", type=executable, metavar="PATH", help="measure this, and not the release build")
    parser.add_argument("--against", type=executable, metavar="PATH", help="the other build for the section `against`")
    options = parser.parse_args()
    if "against" in (options.section or []) and not options.against:
        parser.error("the section `against` needs --against")
    return options


def run(section: Section, options: argparse.Namespace) -> str:
    """Prints each row as soon as it is measured, and returns the whole table."""
    started, table = time.monotonic(), ""
    print(f"## {section.__name__}\n", flush=True)
    result = section(options)
    for lines in [result] if isinstance(result, str) else pages.table_lines(result):
        print(lines, end="", flush=True)
        table += lines
    print(f"\nThat took {time.monotonic() - started:.0f} s.\n", flush=True)
    return table


def main() -> None:
    options = parse_options()
    OUTBOARD[0] = options.outboard or OUTBOARD[0]
    shutil.rmtree(BUILT, ignore_errors=True)
    BUILT.mkdir(parents=True)
    possible = [name for name in SECTIONS if name != "against" or options.against]
    for name in options.section or [name for name in possible if options.all or pages.page_with(name)]:
        table = run(SECTIONS[name], options)
        if options.write and pages.page_with(name):
            if SECTIONS[name] in TIMED:
                pages.claim_for_this_machine([section.__name__ for section in TIMED])
            pages.write(name, table)
            pages.write_headline()


if __name__ == "__main__":
    main()
