"""Features that carry a value from each iteration to the next, in ways that need not keep them in order."""

from part import FLOATS, INTEGERS, OUTSIDE_FRAME, Feature, Home, Part


def counter(part: Part) -> str:
    kind = part.one_of(*INTEGERS)
    count = part.scalar("counter", kind)
    return f"{count} += ({kind}){part.one_of('1', '3', '-1', '(salt >> 50)')};\nx ^= {count};"


def stepped_float(part: Part) -> str:
    """Its value is not the start plus a multiple of the step."""
    kind = part.one_of(*FLOATS)
    time = part.scalar("time", kind, "fraction(salt)")
    return f"{time} += ({kind})0.1;\nx ^= long_bits({time});"


def wrapping_counters(part: Part) -> str:
    column, row, plane = (part.scalar(stem, "u32", "0") for stem in ["column", "row", "plane"])
    return f"""
        x += {column} + 1000 * {row} + 1000000 * (u64){plane};
        if (++{column} == {part.one_of("2", "7", "100", "3 + salt % 20")}) {{
            {column} = 0;
            if (++{row} == {part.between(2, 9)}) {{
                {row} = 0;
                {plane}++;
            }}
        }}"""


def list_position(part: Part) -> str:
    kind = f"struct {part.name('link')}"
    part.declarations.append(f"{kind} {{ {kind} *next; u64 value; }};")
    links = part.cells("links", kind, homes=[Home.HEAP], watched=False)
    part.setup.append(f"""
        for (long at = 0; at <= size; at++) {{
            {links}[order[at]].next = &{links}[order[(at + 1) % (size + 1)]];
            {links}[at].value = random_bits();
        }}""")
    position, start = part.name("position"), f"&{links}[salt % size]"
    if part.chance(0.5):
        part.before_loop.append(f"{kind} *{position} = {start};")
    else:
        part.declarations.append(f"{kind} *{position};")
        part.before_round.append(f"{position} = {start};")
    part.after_loop.append(f"{part.result('final_position')} = {position}->value;")
    return f"x ^= {position}->value;\n{position} = {position}->next;"


def output_position(part: Part) -> str:
    kind, most = part.one_of(*INTEGERS), part.one_of(1, 1, 3)
    output, used = part.cells("output", kind, most), part.scalar("used", part.one_of("u32", "long"), "0")
    if most > 1:
        return f"for (u64 left = x % {most + 1}; left; left--) {output}[{used}++] = ({kind})(x >> left);"
    return part.one_of(
        f"if ({part.condition()}) {output}[{used}++] = ({kind})x;",
        f"{output}[{used}] = ({kind})x;\n{used} += {part.condition()};",
    )


def integer_sum(part: Part) -> str:
    kind = part.one_of(*INTEGERS, "unsigned __int128")
    total = part.scalar("total", kind)
    return part.one_of(
        f"{total} += ({kind})x;",
        f"{total} -= ({kind})x;",
        f"{total} ^= ({kind})x;",
        f"{total} |= ({kind})((u64)({part.condition()}) << x % 64);",
        f"{total} = ({kind})({total} * (x | 1));",
        f"if ({part.condition()}) {total}++;",
    )


def extremum(part: Part) -> str:
    """Few distinct values make ties, which the first or the last must win."""
    kind, test = part.one_of("u32", "long", "float", "double"), part.one_of("<", "<=", ">", ">=")
    best = part.scalar("best", kind, "1 << 30" if "<" in test else "0")
    position = part.scalar("where", "long", "-1")
    return f"""
        {kind} value = ({kind})(x % {part.one_of(5, 1000, 1 << 30)});
        if (value {test} {best}) {{
            {best} = value;
            {part.one_of(f"{position} = i;", f"{position} = i;", "")}
        }}"""


def last_value(part: Part) -> str:
    kind = part.one_of(*INTEGERS, "double")
    guard = part.one_of("", f"if ({part.condition()}) ", f"if ({part.gap()}) ")
    return f"{guard}{part.scalar('last', kind)} = ({kind})x;"


def previous_value(part: Part) -> str:
    previous = part.scalar("previous")
    guard = part.one_of("", f"if ({part.condition()}) ", f"if ({part.gap()}) ")
    return f"u64 old = {previous};\n{guard}{previous} = {part.one_of('x', 'inputs[i]')};\nx += old;"


def histogram(part: Part) -> str:
    kind, count = part.one_of(*INTEGERS), part.one_of(2, 16, 256, 1000)
    return f"{part.array('bins', kind, count)}[x % {count}]{part.one_of('++', '--', f' += ({kind})(x >> 32)')};"


def float_sum(part: Part) -> str:
    kind = part.one_of(*FLOATS, "double")
    total = part.scalar("sum", kind, "fraction(salt)")
    return part.one_of(
        f"{total} += ({kind})real(x);",
        f"{total} -= ({kind})real(x);",
        f"{total} += ({kind})real(x) * ({kind})fraction(x);",
        f"{total} = ({kind})({total} + real(x));",
        f"{total} *= ({kind})(0.99 + 0.02 * fraction(x));",
        f"if ({part.condition()}) {total} += ({kind})real(x);",
        f"for (u64 at = x % 4; at; at--) {total} += ({kind})real(x * at);",
    )


def extended_sums(part: Part) -> str:
    """Several share the x87 stack, where they are exchanged, copied, dropped and compared."""
    homes = [Home.REGISTER] * 3 + [Home.FRAME, Home.STATIC, Home.HEAP]
    first, second, third = (part.scalar(stem, "long double", "fraction(salt)", homes) for stem in ["a", "b", "c"])
    updates = [
        f"{first} += term;",
        f"{second} = term - {second};",
        f"{third} /= 0.99L + 0.02L * fraction(x);",
        f"long double rest = term - {second}, next = {first} + rest;\n"
        f"{second} = next - {first} - rest;\n{first} = next;",
        f"long double old = {first};\n{first} = {third};\n{third} = old + term;",
        f"{second} = {first};",
        f"{third} = term;",
        f"if (term > {third}) {third} = term;",
        f"{second} += (int)(x >> 40) + __builtin_fabsl({first}) / 1024;",
        f"{first} += (long)(fraction(x) * 1e6L);",
        f"for (u64 at = x % 5; at; at--) {second} -= term / at;",
        f"{part.cells('partial', 'double')}[i] = (double){first};",
    ]
    guards = ["", "", f"if ({part.condition()}) "]
    chosen = [part.one_of(*guards) + f"{{ {part.one_of(*updates)} }}" for _ in range(part.between(1, 6))]
    return "\n".join(["long double term = (long double)real(x) / 3;", *chosen])


def scattered_sums(part: Part) -> str:
    kind, count = part.one_of(*FLOATS, "double"), part.one_of(3, 32, 300)
    sums = part.array("sums", kind, count)
    return f"{sums}[x % {count}] += ({kind})real(x);\n{sums}[(x >> 30) % {count}] -= ({kind})fraction(x);"


def special_sum(part: Part) -> str:
    """Which NaN survives depends on the order of the terms and of the operands. Overflow raises a flag."""
    total, gap = part.scalar("special", "double", "0"), part.gap()
    special = part.one_of("x | 0x7ff0000000000001u", "x << 63 | 0x7ff0000000000000u", "x >> 12 | 0x7fe0000000000000u")
    return f"""
        u64 pattern = {gap} ? {special} : bits(real(x));
        double term;
        memcpy(&term, &pattern, sizeof term);
        {total} += term;"""


def linear_generator(part: Part) -> str:
    state = part.scalar("state")
    step = part.one_of(
        f"{state} = {state} * 6364136223846793005u + 1442695040888963407u;",
        f"{state} = ({state} % 2147483647 + 1) * 16807 % 2147483647;",
        f"{state} ^= {state} << 13;\n{state} ^= {state} >> 7;\n{state} ^= {state} << 17;",
    )
    draw = f"{step}\nx += {state};"
    return part.one_of(draw, draw, f"if ({part.condition()}) {{\n{draw}\n}}")


def table_generator(part: Part) -> str:
    count = part.one_of(17, 55, 624)
    table, at = part.array("lagged", "u32", count, OUTSIDE_FRAME), part.scalar("at", "u32", "0", OUTSIDE_FRAME)
    lagged = f"{at} = ({at} + 1) % {count};\nreturn {table}[{at}] += {table}[({at} + 7) % {count}];"
    refilled = f"""
        if (++{at} == {count}) {{
            for (u32 at = 0; at < {count}; at++) {table}[at] = (u32)mix({table}[at] + {table}[(at + 5) % {count}]);
            {at} = 0;
        }}
        return {table}[{at}];"""
    return f"x += {part.function('u32', 'draw', 'void', part.one_of(lagged, refilled), may_inline=True)}();"


def library_generator(part: Part) -> str:
    draw = part.one_of("(u64)rand()", "(u64)rand()", "(u64)random()", "bits(drand48())")
    return f"{part.one_of('', '', f'if ({part.condition()}) ')}x += {draw};"


FEATURES = [
    *map(Feature, [counter, stepped_float, wrapping_counters, list_position, output_position, integer_sum, extremum]),
    *map(Feature, [last_value, previous_value, histogram, scattered_sums, special_sum]),
    *map(Feature, [linear_generator, table_generator, library_generator]),
    Feature(float_sum, weight=2),
    Feature(extended_sums, weight=2),
]
