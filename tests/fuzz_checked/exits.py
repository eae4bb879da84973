"""Features that leave the loop or an iteration early."""

from part import AT_MOST_EACH_ROUND, SELDOM, Feature, Part, Rate

EXIT_STATUS = 3


def leave(part: Part, statement: str) -> str:
    part.jumps = True
    test = part.one_of(part.gap(AT_MOST_EACH_ROUND), f"x % {part.capacity} == 0")
    return f"if ({test}) {{\n{part.result('left_with')} = x;\n{statement}\n}}"


def early_break(part: Part) -> str:
    return leave(part, part.break_statement)


def early_return(part: Part) -> str:
    return leave(part, "return (long)i;")


def early_goto(part: Part) -> str:
    label = part.name("found")
    part.after_loop.append(f"{part.result('completions')}++;\n{label}:;")
    return leave(part, f"goto {label};")


def lowered_bound(part: Part) -> str:
    """An event makes a later iteration the last."""
    part.jumps = True
    bound, gap = part.scalar("bound", "long", "trips"), part.gap(AT_MOST_EACH_ROUND)
    return f"if ((long)i >= {bound}) {part.break_statement}\nif ({gap}) {bound} = i + {gap};"


def full_sum(part: Part) -> str:
    part.jumps = True
    total = part.scalar("load", part.one_of("u64", "double"), "0")
    return f"{total} += x % 16;\nif ({total} > 7 * (u64)trips) {part.break_statement}"


def long_jump(part: Part) -> str:
    body = "if (gap) siglongjmp(escape, 1);\nreturn mix(x);"
    function = part.function("u64", "bail", "u16 gap, u64 x", body, may_inline=True)
    return f"x = {function}({part.gap(AT_MOST_EACH_ROUND)}, x);"


def inner_long_jump(part: Part) -> str:
    """The jump stays within the iteration."""
    fail = part.function("void", "fail", "jmp_buf place, u16 gap", "if (gap) longjmp(place, 1);")
    body = f"jmp_buf place;\nif (setjmp(place)) return ~x;\n{fail}(place, gap);\nreturn mix(x);"
    return f"x = {part.function('u64', 'attempt', 'u16 gap, u64 x', body)}({part.gap()}, x);"


def thrower(part: Part) -> tuple[str, str]:
    """Gives the type of an exception, and a function that throws it past a destructor."""
    error, guard = part.name("Error"), part.name("Guard")
    part.declarations.append(f"struct {error} {{ u64 value; }};")
    part.declarations.append(f"struct {guard} {{ u64 *cell; ~{guard}() {{ *cell = mix(*cell); }} }};")
    body = f"{guard} guard{{cell}};\nif (gap) throw {error}{{x}};\nreturn x + 1;"
    return error, part.function("u64", "check", "u64 *cell, u16 gap, u64 x", body, may_inline=True)


def escaping_throw(part: Part) -> str:
    error, function = thrower(part)
    catches = part.one_of(part.loop_catches, part.caller_catches)
    catches.append(f"catch (const {error} &error) {{\n{part.result('caught')} = error.value;\n}}")
    return f"x = {function}(&{part.cells('guarded')}[i], {part.gap(AT_MOST_EACH_ROUND)}, x);"


def inner_throw(part: Part) -> str:
    error, function = thrower(part)
    return f"""
        try {{
            x = {function}(&{part.cells("guarded")}[i], {part.gap([*SELDOM, Rate.FREQUENT])}, x);
        }} catch (const {error} &error) {{
            x = ~error.value;
        }}"""


def process_exit(part: Part) -> str:
    return f"if ({part.gap([Rate.ONCE])}) exit({EXIT_STATUS});"


FEATURES = [
    *map(Feature, [early_break, early_return, early_goto, lowered_bound, full_sum, long_jump, inner_long_jump]),
    *(Feature(build, needs_cpp=True) for build in [escaping_throw, inner_throw]),
    # A companion would still be writing while the last hashes are taken.
    Feature(process_exit, weight=0.5, claims=frozenset({"companion"})),
]
