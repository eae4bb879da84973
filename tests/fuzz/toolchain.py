"""Builds programs. The driver is compiled once for each type of element."""

import os
import shlex
import shutil
import subprocess
import threading
from pathlib import Path

from features import CALLS_LIBRARIES, SMALL_STACKS, Feature
from program import Program, source

DRIVER = Path(__file__).resolve().with_name("driver")
# The other files get no unwind information, so Outboard leaves their loops alone, and what it accelerates is the nest.
UNWOUND = ["cancel.c", "notes.c", "tables.c"]
LINKER = next(name for name in ["mold", "lld", "gold", "bfd"] if shutil.which(f"ld.{name}"))
# Beyond the nest's own frames: the driver's and the red zone, and those of the C library's deepest functions.
DRIVER_STACK, LIBRARY_STACK = 768, 2048


class BuildError(Exception):
    pass


def run(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BuildError(f"{' '.join(command)}\n{done.stderr}")


def compile_command(program: Program) -> list[str]:
    flags = (
        ["-ffree-line-length-none"] if program.language == "f90" else [f"-DELEMENT={program.element}", f"-I{DRIVER}"]
    )
    flags += ["-D_GNU_SOURCE"] * (program.language == "c" and Feature.MATH_FUNCTIONS in program.features)
    flags += ["-fstack-usage"] * bool(program.features & SMALL_STACKS)
    return [program.compiler, *program.level.split(), "-fwrapv", *flags, "-c", f"nest.{program.language}"]


def link_command() -> list[str]:
    """What gcc would run, with `os.devnull` for the inputs. Going through gcc takes half as long again."""
    asked = ["gcc", "-###", "-fno-use-linker-plugin", "-s", "-Xlinker", os.devnull]
    lines = subprocess.run(asked, capture_output=True, text=True, check=True).stderr.splitlines()
    return [f"ld.{LINKER}", *shlex.split(next(line for line in lines if "/collect2" in line))[1:]]


class Toolchain:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.Lock()
        self.link = link_command()

    def driver(self, element: str) -> Path:
        """The folder with `driver.o` and `fail.o`."""
        folder = self.folder / element
        with self.lock:
            if not (folder / "driver.o").exists():
                folder.mkdir(exist_ok=True)
                gcc = ["gcc", "-O2", "-fwrapv", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-DELEMENT={element}"]
                hidden = [str(path) for path in sorted(DRIVER.glob("*.c")) if path.name not in UNWOUND]
                run([*gcc, "-fno-asynchronous-unwind-tables", "-r", *hidden, "-o", "hidden.o"], folder)
                run([*gcc, "-c", str(DRIVER / "fail.cpp")], folder)
                unwound = [str(DRIVER / name) for name in UNWOUND]
                run([*gcc, "-fexceptions", "-r", "hidden.o", *unwound, "-o", "driver.o"], folder)
        return folder

    def build(self, program: Program, folder: Path) -> list[str]:
        """Gives the command that runs the program in `folder`."""
        driver, settings = self.driver(program.element), dict(program.settings)
        (folder / f"nest.{program.language}").write_text(source(program))
        run(compile_command(program), folder)
        runtime = [str(driver / "fail.o"), "-lstdc++"] * (program.language == "cpp")
        # Binding a symbol lazily takes more stack than a coroutine has here.
        binding = "now" if program.features & SMALL_STACKS else "lazy"
        inputs = ["-z", binding, "nest.o", str(driver / "driver.o"), *runtime, "-lm"]
        run([part for word in self.link for part in (inputs if word == os.devnull else [word])], folder)
        if program.features & SMALL_STACKS:
            frames = sum(int(line.split("\t")[1]) for line in (folder / "nest.su").read_text().splitlines())
            room = frames + DRIVER_STACK + LIBRARY_STACK * bool(program.features & CALLS_LIBRARIES)
            settings["stack_room"] = room // 16 * 16
        return ["./a.out", *(f"{name}={value}" for name, value in settings.items())]
