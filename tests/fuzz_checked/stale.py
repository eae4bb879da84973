"""Features that are harmless in order, but do harm in an iteration that runs before one that it depends on."""

from part import Feature, Home, Part


def healed(part: Part, kind: str, poison: str, cure: str) -> str:
    """Declares `value`, read from a cell that holds `poison` until this iteration or an earlier one stores `cure`."""
    cells = part.cells("poisoned", kind, homes=[Home.STATIC, Home.HEAP], watched=False)
    part.before_round.append(f"memset((void *){cells}, {poison}, trips * sizeof({kind}));")
    return f"{cells}[i] = {cure};\nBARRIER();\n{kind} value = {cells}[i - {part.gap()}];"


def stale_pointer(part: Part) -> str:
    """The poison makes a null pointer, one that is not canonical, or one into the kernel."""
    value = healed(part, "u64 *", part.one_of("0", "0x55", "0xff"), f"&{part.cells('reached', homes=[Home.HEAP])}[i]")
    return f"{value}\n{part.one_of('x += *value;', '*value = x;')}"


def stale_index(part: Part) -> str:
    """The store would land far up the stack, or in another object."""
    value = healed(part, part.one_of("u8", "u16", "u32"), part.one_of("0x11", "0xff"), "x % 8")
    if part.chance(0.5):
        return f"{value}\n{part.array('indexed', 'u64', 8)}[value] = x;"
    body = "volatile u64 cells[8] = {0};\ncells[at] = x;\nreturn x + cells[x >> 61];"
    return f"{value}\nx = {part.function('u64', 'poke', 'u64 at, u64 x', body)}(value, x);"


def stale_divisor(part: Part) -> str:
    return f"{healed(part, 'u32', '0', '(u32)x | 1')}\nx += x / value;"


def stale_depth(part: Part) -> str:
    body = "volatile u64 kept = x;\nif (depth) x = SELF(depth - 1, mix(x));\nreturn x + kept;"
    function = part.function("u64", "sink", "u64 depth, u64 x", body)
    return f"{healed(part, 'u64', '0xff', 'x % 4')}\nx = {function}(value, x);"


def stale_bound(part: Part) -> str:
    """The loop would never end, and may store as it goes."""
    value = healed(part, "u64", "0x7f", "x % 4")
    if part.chance(0.5):
        return f"{value}\nfor (u64 at = 0; at < value; at++) x = mix(x);"
    return f"{value}\nfor (u64 at = 0; at < value; at++) {part.array('filled', 'u64', 4)}[at] = x = mix(x);"


def stale_length(part: Part) -> str:
    value = healed(part, "u32", part.one_of("0x01", "0x7f"), "1 + x % 64")
    use = "ESCAPE(block);\nmemset(block, (u8)x, value);\nBARRIER();\nx += block[value - 1];"
    block = part.one_of("u8 block[64];", "u8 block[value];", "u8 *block = (u8 *)malloc(value);")
    return f"{value}\n{block}\n{use}\n{'free(block);' * ('malloc' in block)}"


def stale_target(part: Part) -> str:
    kind = part.name("target")
    part.declarations.append(f"typedef u64 (*{kind})(u64);")
    function = part.function("u64", "called", "u64 x", "return mix(x);")
    return f"{healed(part, kind, part.one_of('0', '0x55'), function)}\nx = value(x);"


def stale_assertion(part: Part) -> str:
    harm = part.one_of("abort();", "__builtin_trap();", 'puts("stale");', "_Exit(9);", "for (;;) BARRIER();")
    return f"{healed(part, 'u8', '0', '1')}\nif (!value) {harm}"


def stale_flags(part: Part) -> str:
    """A discarded chunk must leave no floating-point flag and no `errno`."""
    part.headers.append("math.h")
    use = part.one_of("1 / value", "log(value)", "sqrt(value - 1)", "(double)(1 / (long double)value)")
    return f"{healed(part, 'double', '0', '1 + fraction(x)')}\nx += bits({use});"


FEATURES = [
    *map(Feature, [stale_pointer, stale_index, stale_divisor, stale_depth, stale_bound, stale_length, stale_target]),
    Feature(stale_assertion),
    Feature(stale_flags),
]
