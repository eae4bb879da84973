"""Describes the machine that the benchmarks run on."""

import os
import platform
import subprocess
from pathlib import Path


def first_processor() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def version(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def description() -> str:
    """A virtual machine may give only its processor's brand, so the family and the model are there too."""
    processor = first_processor()
    flags = processor["flags"].split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "SSE2"
    kind = "a virtual machine" if "hypervisor" in flags else "a machine"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    gcc, clang = version("gcc", "-dumpfullversion"), version("clang-19", "-dumpversion")
    return (
        f"All times are from {kind} with {len(os.sched_getaffinity(0))} cores and {memory:.0f} GiB of memory. Its "
        f"processor is an {processor['model name']} (family {processor['cpu family']}, model {processor['model']}) "
        f"with {vectors}.\nIt runs {system}, with gcc {gcc} and clang {clang}.\n"
    )
