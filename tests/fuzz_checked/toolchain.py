"""Builds programs. The runtime is compiled once."""

import shutil
import subprocess
from pathlib import Path

from program import Program
from source import source

RUNTIME = Path(__file__).resolve().with_name("runtime")
LINKER = next(name for name in ["mold", "lld", "gold", "bfd"] if shutil.which(f"ld.{name}"))
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g"]


class BuildError(Exception):
    pass


def run(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BuildError(f"{' '.join(command)}\n{done.stderr}")


class Toolchain:
    def __init__(self, folder: Path, sanitizes: bool) -> None:
        self.runtime = folder / "runtime.o"
        self.sanitizes = sanitizes
        # Without unwind information Outboard leaves the runtime's loops alone, so what it checks is generated code.
        flags = SANITIZERS if sanitizes else ["-fno-asynchronous-unwind-tables"]
        gcc = ["gcc", "-O2", "-fPIE", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", *flags]
        run([*gcc, "-r", *map(str, sorted(RUNTIME.glob("*.c"))), "-o", str(self.runtime)], folder)

    def prepare(self, program: Program, folder: Path) -> list[str]:
        """Puts all that the build needs in `folder`, and gives the command that makes `program` there."""
        generated, name = source(program), "program.cpp" if program.is_cpp else "program.c"
        (folder / name).write_text(generated.text)
        for path in [self.runtime, RUNTIME / "runtime.h"]:
            shutil.copy(path, folder)
        compiler = [program.compiler, f"-fuse-ld={LINKER}"]
        if self.sanitizes:
            compiler = ["g++" if program.is_cpp else "gcc", *SANITIZERS]
        return [*compiler, *program.flags, *generated.flags, name, "runtime.o", "-o", "program", "-lm", "-pthread"]
