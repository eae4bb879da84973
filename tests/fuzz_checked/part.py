"""What one feature adds to a program, and the means to declare its data and to plant its events.

A feature is a function that takes a `Part` and gives statements for the loop's body. There `i` counts the iterations
from 0, and `x` is a `u64` that starts as the iteration's input. A feature mixes what it reads into `x`, and makes what
it writes from `x`. The last statement stores `x`, so any wrong value reaches the output.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random
from typing import TypeVar

Choice = TypeVar("Choice")

INTEGERS = ["u8", "u16", "u32", "u64"]
FLOATS = ["float", "double", "long double"]
WIDTHS = [1, 2, 4, 8, 16, 32]
FARTHEST_GAP = 400
LARGEST_IN_FRAME = 1000


class Home(Enum):
    """Where a variable lives."""

    REGISTER = auto()
    """A local of the loop's function, which the compiler may keep where it likes."""
    FRAME = auto()
    """A local of the loop's function whose address has escaped."""
    STATIC = auto()
    THREAD_LOCAL = auto()
    HEAP = auto()
    SHARED = auto()
    """A mapping that a forked process shares."""


OUTSIDE_FRAME = (Home.STATIC, Home.THREAD_LOCAL, Home.HEAP)
IN_MEMORY = (Home.FRAME, *OUTSIDE_FRAME)
ANYWHERE = (Home.REGISTER, Home.REGISTER, *IN_MEMORY)


class Rate(Enum):
    ONCE = auto()
    EACH_ROUND = auto()
    RARE = auto()
    FREQUENT = auto()
    ALWAYS = auto()


AT_MOST_EACH_ROUND = (Rate.ONCE, Rate.EACH_ROUND, Rate.EACH_ROUND)
SELDOM = (Rate.ONCE, Rate.EACH_ROUND, Rate.RARE, Rate.RARE)
ANY_RATE = (*SELDOM, Rate.RARE, Rate.FREQUENT, Rate.FREQUENT, Rate.ALWAYS)


@dataclass
class Part:
    random: Random
    tag: int
    """It ends each name, to keep the parts of a program apart."""
    capacity: int
    """The most iterations in a round."""
    break_statement: str
    headers: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    plants: dict[str, str] = field(default_factory=dict)
    declarations: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    before_round: list[str] = field(default_factory=list)
    before_loop: list[str] = field(default_factory=list)
    after_loop: list[str] = field(default_factory=list)
    after_round: list[str] = field(default_factory=list)
    loop_catches: list[str] = field(default_factory=list)
    """Clauses of a `try` around the loop."""
    caller_catches: list[str] = field(default_factory=list)
    """Clauses of a `try` around the call of the loop's function."""
    jumps: bool = False
    """Whether its statements leave the loop, so that they cannot move to a function of their own."""

    @property
    def farthest(self) -> int:
        """No gap is longer. Arrays from `cells` have this many cells to spare."""
        return min(FARTHEST_GAP, self.capacity // 2)

    def one_of(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

    def between(self, least: int, most: int) -> int:
        return self.random.randint(least, most)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self, stem: str) -> str:
        return f"{stem}_{self.tag}"

    def function(self, result: str, stem: str, parameters: str, body: str, may_inline: bool = False) -> str:
        """Defines a function, in whose body `SELF` is its name."""
        name = self.name(stem)
        attribute = "" if may_inline and self.chance(0.4) else "NOINLINE "
        self.declarations.append(
            f"static {attribute}{result} {name}({parameters}) {{\n{body.replace('SELF', name)}\n}}"
        )
        return name

    def variable(self, stem: str, kind: str = "u64") -> str:
        """A static variable that is neither reset nor watched."""
        name = self.name(stem)
        self.declarations.append(f"static {kind} {name};")
        return name

    def watch(self, name: str, kind: str, address: str, count: str) -> None:
        if kind == "long double":
            self.setup.append(f'watch_long_doubles("{name}", {address}, {count});')
        else:
            self.setup.append(f'watch("{name}", (const void *){address}, ({count}) * sizeof({kind}));')

    def result(self, stem: str, kind: str = "u64") -> str:
        """A static variable that is watched."""
        name = self.variable(stem, kind)
        self.watch(name, kind, f"&{name}", "1")
        return name

    def scalar(self, stem: str, kind: str = "u64", start: str = "salt", homes: Sequence[Home] = ANYWHERE) -> str:
        """Gives an lvalue that begins each round as `start`, and is watched."""
        name, home = self.name(stem), self.random.choice(homes)
        if home in (Home.REGISTER, Home.FRAME):
            self.before_loop.append(f"{kind} {name} = ({kind})({start});")
            self.before_loop += [f"ESCAPE(&{name});"] * (home == Home.FRAME)
            self.after_loop.append(f"{self.result(f'final_{stem}', kind)} = {name};")
            return name
        if home in (Home.HEAP, Home.SHARED):
            self.declarations.append(f"static struct {name}_holder {{ u32 other; {kind} value; }} *{name};")
            allocate = "malloc" if home == Home.HEAP else "map_shared"
            self.setup.append(f"{name} = (struct {name}_holder *){allocate}(sizeof *{name});")
            place = f"{name}->value"
        else:
            self.declarations.append(f"{'__thread ' * (home == Home.THREAD_LOCAL)}{kind} {name};")
            place = name
        self.watch(name, kind, f"&{place}", "1")
        self.before_round.append(f"{place} = ({kind})({start});")
        return place

    def array(self, stem: str, kind: str, count: int, homes: Sequence[Home] = IN_MEMORY, watched: bool = True) -> str:
        """An array of fixed length. Integers start as random bits, and all else as zero."""
        return self._array(stem, kind, str(count), str(count), self.random.choice(homes), watched)

    def cells(
        self, stem: str, kind: str = "u64", each: int = 1, homes: Sequence[Home] | None = None, watched: bool = True
    ) -> str:
        """Like `array`, with `each` cells for every iteration, and for `farthest` more."""
        if homes is None:
            homes = [Home.STATIC, Home.HEAP] * 3 + [Home.FRAME, Home.THREAD_LOCAL] * (self.capacity <= LARGEST_IN_FRAME)
        room, used = (f"({trips} + {self.farthest + 1}) * {each}" for trips in (self.capacity, "size"))
        return self._array(stem, kind, room, used, self.random.choice(homes), watched)

    def _array(self, stem: str, kind: str, room: str, used: str, home: Home, watched: bool) -> str:
        name, extent = self.name(stem), f"{used} * sizeof({kind})"
        start = f"fill({name}, {extent});" if kind in INTEGERS else f"memset((void *){name}, 0, {extent});"
        # The padding of a long double would reach the hash of a frame's array.
        if home == Home.FRAME and kind != "long double":
            self.before_loop += [f"{kind} {name}[{room}];", start]
            if watched:
                self.after_loop.append(f"{self.result(f'final_{stem}')} = hash({name}, {extent});")
            return name
        if home in (Home.HEAP, Home.SHARED):
            self.declarations.append(f"{kind} *{name};")
            self.setup.append(f"{name} = ({kind} *){'malloc' if home == Home.HEAP else 'map_shared'}({extent});")
        else:
            self.declarations.append(f"{'__thread ' * (home == Home.THREAD_LOCAL)}{kind} {name}[{room}];")
        self.setup.append(start)
        if watched:
            self.watch(name, kind, name, used)
        return name

    def onset(self) -> int:
        """The percentage of the run before something begins. A late start comes after the loop was observed."""
        return self.one_of(0, self.between(40, 85))

    def gap(self, rates: Sequence[Rate] = ANY_RATE) -> str:
        """Plants events. Gives an expression that is 0 in an ordinary iteration, and else a distance from 1 to `i`."""
        rate = self.random.choice(rates)
        period = {
            Rate.RARE: str(self.between(100, 3000)),
            Rate.FREQUENT: str(self.between(3, 40)),
            Rate.ALWAYS: "1",
        }.get(rate, rate.name)
        reach = self.one_of(1, 2, self.between(3, 16), self.between(3, 64), self.between(65, FARTHEST_GAP))
        farthest = min(self.farthest, reach)
        nearest = self.one_of(1, farthest)
        onset = self.between(45, 85) if rate == Rate.ONCE else self.onset()
        name = self.name(f"gaps{len(self.plants)}")
        self.plants[name] = f"plant({period}, {nearest}, {farthest}, {onset})"
        return f"{name}[i]"

    def declare_plants(self, statements: str) -> None:
        """A feature may offer a gap as one of several choices, so only those that its statements use are planted."""
        for name, call in self.plants.items():
            if name in statements:
                self.declarations.append(f"static const u16 *{name};")
                self.setup.append(f"{name} = {call};")

    def pointer(self, stem: str, kind: str, gap: str, usual: str, planted: str) -> str:
        """Declares a pointer in the body. Mostly no branch chooses it, so that an event runs only known code."""
        name = self.name(stem)
        if self.chance(0.25):
            return f"{kind} *{stem} = {gap} ? {planted} : {usual};"
        return f"{kind} *volatile {name}[2] = {{{usual}, {planted}}};\n{kind} *{stem} = {name}[{gap} != 0];"

    def never_falls(self, value: str, rule: str) -> str:
        """Records a value that varies from run to run. After the round, the records must be in order."""
        seen = self.cells("seen", homes=[Home.STATIC, Home.HEAP], watched=False)
        self.before_round.append(f"memset({seen}, 0xff, trips * sizeof(u64));")
        self.after_round.append(f'if (!is_sorted({seen}, trips)) broken("{rule}");')
        return f"{seen}[i] = {value};"

    def condition(self) -> str:
        """A test of `x` that holds often, seldom or nearly never."""
        return f"(x >> {self.between(0, 40)}) % {self.one_of(2, 3, 7, 50, 1000)} == 0"


@dataclass(frozen=True)
class Feature:
    build: Callable[[Part], str]
    weight: float = 1
    needs_cpp: bool = False
    claims: frozenset[str] = frozenset()
    """What a program has only one of, such as the handler of a signal."""
    least_capacity: int = 0

    @property
    def name(self) -> str:
        return self.build.__name__
