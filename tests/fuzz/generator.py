"""Random loop nests. The arrays `a` to `d` are windows on one pool, and every subscript stays within the pitch."""

from random import Random

import mathematics
from features import ENDS_AT_SENTINEL, MATH, READERS, SHARING, Feature, Features
from nests import Loop, Statement
from readers import random_reader
from records import random_record
from shapes import Shape

COUNTERS = "ijk"
ARRAYS = "abcd"
# These have statements of their own. The rest of such a nest is mostly plain, so that it is not what gets declined.
OWN_STATEMENTS = MATH | READERS | SHARING | {Feature.STRUCTS, Feature.EXITS, Feature.VECTOR}


class Generator:
    def __init__(self, random: Random, features: Features, element: str, shape: Shape) -> None:
        self.random = random
        self.features = features
        self.element = element
        self.shape = shape
        self.fortran = Feature.FORTRAN in features
        self.is_float = element in ("double", "float")
        self.is_plain = random.random() < (0.75 if features & OWN_STATEMENTS else 0.25)
        self.reader = random_reader(random, features)
        self.record = random_record(random)
        self.owns_by_parity = random.random() < 0.3

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def subscript(self, counters: str) -> str:
        one, other = self.random.choice(counters), self.random.choice(counters)
        odd = [f"{one} + 1", f"{one} - 1", f"{one} + 2", "1"]
        odd += [f"n - {one}"] * (self.shape.depth > 1) + [f"2 * {one}", f"{one} + {other}"] * self.shape.is_roomy
        return one if self.chance(0.9 if self.is_plain else 0.7) else self.random.choice(odd)

    def cell(self, array: str, index: str) -> str:
        return f"{array}({index})" if self.fortran else f"{array}[{index}]"

    def position(self, counters: str) -> str:
        """A flat index that moves with the innermost loop."""
        return counters if len(counters) == 1 else f"{counters[0]} * pitch + {counters[-1]}"

    def access(self, counters: str, arrays: str) -> str:
        array = self.random.choice(arrays)
        if self.shape.depth == 1:
            return self.cell(array, self.subscript(counters))
        row = self.subscript(counters[:-1] if self.is_plain and len(counters) > 1 else counters)
        column = self.subscript(counters[-1] if self.is_plain or self.chance(0.7) else counters)
        return f"{array}({column}, {row})" if self.fortran else f"{array}[({row}) * pitch + {column}]"

    def through_table(self, counters: str) -> str:
        one, other, plain = self.random.choice(counters), counters[-1], self.access(counters, "cd")
        length = "n" if self.shape.iterations < 40_000 and self.shape.is_roomy else "8"
        return self.random.choice(
            [
                f"blend({plain}, {self.access(counters, 'acd')})",
                f"dot({length}, c + {one} * pitch, d + {other})",
                f"by_way({plain}, s)",
                f"d[picks[{one}] * pitch + {other}]",
                f"c[picks[{one}] * pitch + picks[{other} + 1]]",
                f"rows[{one}][{other}]",
                f"rows[picks[{one}]][{other} + 1]",
            ]
        )

    def expression(self, counters: str, depth: int) -> str:
        pick = self.random.random()
        if Feature.TABLES in self.features and self.chance(0.15):
            return self.through_table(counters)
        if depth == 0 or pick < 0.15:
            if self.chance(0.3):
                return self.random.choice(["s", "s" if self.is_plain else "t", "3", self.random.choice(counters)])
            return self.access(counters, "cd" if self.is_plain else "abccdd")
        left, right = self.expression(counters, depth - 1), self.expression(counters, depth - 1)
        if pick < 0.8:
            return f"({left} {self.random.choice('++--**')} {right})"
        if self.fortran:
            return f"merge(s + {left}, s * {right}, {self.condition(counters)})"
        exotic = [f"({left} < {right} ? {left} : {right})", f"({self.condition(counters)} ? {left} : {right})"]
        if self.is_float:
            return self.random.choice([*exotic, f"({left} / (s + {right}))", f"sqrt(fabs({left} * s))"])
        return self.random.choice([*exotic, f"((int){left} ^ (int){right})", f"((long){left} >> 3)", f"({left} / 7)"])

    def condition(self, counters: str) -> str:
        if self.chance(0.4):
            return f"{self.random.choice(counters)} {self.random.choice(['<', '>=', '=='])} {self.subscript(counters)}"
        return f"{self.access(counters, ARRAYS)} > {self.random.choice(['s', self.access(counters, ARRAYS)])}"

    def rarely(self, counters: str) -> str:
        """True of the driver's outliers."""
        return f"{self.access(counters, 'cd' if self.is_plain else 'acd')} {self.random.choice(['== 77', '> 50'])}"

    def assignment(self, counters: str, value: str) -> str:
        target = "t" if self.chance(0.05 if self.is_plain else 0.2) else self.access(counters, "aab")
        return f"{target} = {target} + {value}" if self.chance(0.5) else f"{target} = {value}"

    def statement(self, counters: str) -> Statement:
        # A scalar that moves in fixed steps looks like a counter, whatever its type.
        if self.chance(0.08) and not self.is_plain:
            return Statement(f"t = t {self.random.choice('++-*')} {self.random.choice('3s')}")
        text = self.assignment(counters, self.expression(counters, self.random.choice([1, 1, 2])))
        return Statement(text, self.condition(counters) if self.chance(0.15) else None)

    def rare_path(self, counters: str) -> Statement:
        counter = counters[-1]
        if self.fortran:
            ways = ["exit", "cycle", "goto 99", f"call note_aside({counter})"]
            return Statement(self.random.choice(ways), self.rarely(counters))
        conditions = [self.rarely(counters), self.rarely(counters)]
        conditions += [f"({counters[0]} & 15) == 15"] * (self.shape.depth > 1)
        conditions += [f"isnan({self.access(counters, ARRAYS)})"] * self.is_float
        ways = ["break", "continue", "goto done", "{ *result = t; return; }", f"note_aside({counter})"]
        if Feature.TABLES in self.features:
            conditions.append(f"ends[{counter}] < 0")
            ways += [f"rare({counter})", f"rare({counter} + (t > s))"] * 2
        return Statement(self.random.choice(ways), self.random.choice(conditions))

    def mathematical(self, counters: str, templates: list[str]) -> Statement:
        x, y = self.access(counters, "cd"), self.access(counters, "acd")
        if self.chance(0.2):
            x = f"({x} {self.random.choice('-*/')} {self.access(counters, 'cd')})"
        return Statement(self.assignment(counters, mathematics.fill(self.random, templates, self.element, x, y)))

    def where_nans_meet(self, counters: str) -> Statement:
        """Of two NaNs, an instruction keeps its first operand, so these operations do not commute."""
        value = self.access(counters, "cd")
        for _ in range(self.random.randint(1, 3)):
            operands = self.random.sample([value, self.access(counters, "cd")], 2)
            value = f"({operands[0]} {self.random.choice('++**-/')} {operands[1]})"
        return Statement(self.assignment(counters, value))

    def with_errno(self, counters: str) -> list[Statement]:
        failing, target = self.mathematical(counters, mathematics.SETS_ERRNO), self.access(counters, "b")
        clear, count = Statement("errno = 0"), Statement("tally += errno != 0")
        return self.random.choice(
            [
                [failing],
                [clear, failing],
                [clear, failing, count],
                [clear, failing, count],
                [failing, count],
                [clear, failing, Statement(f"{target} = errno")],
                [failing, Statement(f"{{ {target} = 0; errno = 0; }}", "errno == EDOM")],
                [failing, Statement("errno = EINVAL", self.rarely(counters))],
                [Statement("tally = errno"), failing, Statement("errno = tally")],
            ]
        )

    def with_fields(self, counters: str) -> list[Statement]:
        def field() -> str:
            return f"records[{self.position(counters)}].{self.random.choice(self.record.fields)}"

        value = self.random.choice([f"{field()} + {self.access(counters, 'cd')}", f"{field()} * 3", counters[-1]])
        store = Statement(f"{field()} = {value}", self.random.choice([None, None, f"{field()} > 0"]))
        load = Statement(self.assignment(counters, f"{field()} * s"))
        return self.random.choice([[store], [load], [store, load], [load, store]])

    def with_vector(self, counters: str) -> Statement:
        item = self.random.choice([f"v[{counters[-1]}]", f"v.at({counters[-1]})", f"*(v.begin() + {counters[-1]})"])
        update = f"{item} += {self.access(counters, 'cd')}"
        return Statement(self.random.choice([update, self.assignment(counters, f"{item} * s")]))

    def for_reader(self, counters: str) -> list[Statement]:
        value = self.random.choice(counters) if self.reader.is_counter else self.access(counters, "cd")
        condition = self.random.choice([self.rarely(counters)] * 3 + [f"{self.access(counters, 'cd')} > s"])
        leave = [Statement(self.reader.leave, self.rarely(counters))] if self.reader.leave else []
        return [Statement(f"{self.reader.slot} = {value}", condition), *leave]

    def on_shared_cell(self, counters: str) -> Statement:
        """One statement with the test that makes it free of races, so that shrinking cannot part them."""
        position, value = self.position(counters), self.expression(counters, 1)
        by_parity = self.owns_by_parity and Feature.INTERLEAVED in self.features
        cell = self.cell("e", f"2 * ({position}) + me" if by_parity else position)
        update = f"{cell} = {cell} / 3 + {value}"
        if self.features & ENDS_AT_SENTINEL:
            test = f"{cell} == -77" if self.chance(0.7) else f"{self.cell('owner', position)} > me"
            return Statement(f"if ({test}) {'goto 99' if self.fortran else 'goto done'}; {update}")
        if self.chance(0.6):
            update += f"; if ({self.rarely(counters)}) {'call ' * self.fortran}note_aside({counters[-1]})"
        if by_parity:
            return Statement(update)
        test = f"if ({self.cell('owner', position)} == me)"
        return Statement(f"{test} then; {update}; end if" if self.fortran else f"{test} {{ {update}; }}")

    def own_statements(self, counters: str) -> list[Statement]:
        """What the features add to an innermost loop."""
        groups: list[list[Statement]] = []
        if Feature.MATH_FUNCTIONS in self.features:
            functions = mathematics.COMMON if self.chance(0.3) else mathematics.FUNCTIONS
            groups.append([self.mathematical(counters, mathematics.FORTRAN_FUNCTIONS if self.fortran else functions)])
        if Feature.MATH_MACROS in self.features:
            inline = mathematics.FORTRAN_INLINE if self.fortran else mathematics.INLINE
            groups.append([self.mathematical(counters, inline)])
        if Feature.NANS in self.features and self.chance(0.6):
            groups.append([self.where_nans_meet(counters)])
        if Feature.ERRNO in self.features:
            groups.append(self.with_errno(counters))
        if Feature.STRUCTS in self.features:
            groups.append(self.with_fields(counters))
        if Feature.VECTOR in self.features:
            groups.append([self.with_vector(counters)])
        if Feature.EXITS in self.features:
            groups.append([self.rare_path(counters)])
        if self.reader.slot:
            groups.append(self.for_reader(counters))
        if self.features & SHARING:
            groups.append([self.on_shared_cell(counters)])
        self.random.shuffle(groups)
        return [statement for group in groups for statement in group]

    def loop(self, outer: str) -> Loop:
        counters = outer + COUNTERS[len(outer)]
        is_innermost = len(counters) == self.shape.depth
        extras = 0 if self.is_plain else self.random.choice([0, 0, 0, 0, 1, 1, 2])
        body: list[Loop | Statement] = [self.statement(counters) for _ in range(extras)]
        for _ in range(1 if self.is_plain else self.random.choice([1, 1, 1, 1, 1, 2])):
            inner = self.statement(counters) if is_innermost else self.loop(counters)
            body.insert(self.random.randint(0, len(body)), inner)
        if is_innermost:
            at = self.random.randint(0, len(body))
            body[at:at] = self.own_statements(counters)
        elif Feature.FLAGS in self.features and not self.fortran and self.chance(0.4):
            body.append(Statement("tally = tally * 3 + fetestexcept(FE_ALL_EXCEPT); feclearexcept(FE_ALL_EXCEPT)"))
        if Feature.TABLES in self.features and self.chance(0.2):
            body.insert(self.random.randint(0, len(body)), self.rare_path(counters))
        whole = "n * n" if self.shape.depth == 1 else "n"
        # The sentinel must be met before any cell beyond it.
        if self.features & ENDS_AT_SENTINEL or self.is_plain:
            return Loop(counters[-1], "1", whole, 1, tuple(body))
        first = self.random.choice(["1", "1", "1", "2", *outer[-1:]])
        last = self.random.choice([whole, whole, f"{whole} - 1", *outer[-1:]])
        return Loop(counters[-1], first, last, self.random.choice([1, 1, 1, 1, 1, -1, 2]), tuple(body))

    def nest(self) -> Loop:
        if Feature.SHORT_CALLS not in self.features:
            return self.loop("")
        a, b, c = (self.cell(array, "i") for array in "adc")
        value = self.random.choice([f"{a} + s * {c}", f"{b} - {c}", f"({a} + {b}) * {c} + 3"])
        return Loop("i", "1", "100 * n", 1, (Statement(f"{a} = {value}"),))
