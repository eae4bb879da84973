"""Features that compute, and touch nothing that another iteration writes."""

from part import IN_MEMORY, INTEGERS, Feature, Home, Part


def operation(part: Part) -> str:
    shift, odd = part.between(1, 63), part.random.getrandbits(64) | 1
    return part.one_of(
        f"x = x * {odd:#x}u + (u64)i;",
        f"x ^= x >> {shift};",
        f"x = x << {shift} | x >> {64 - shift};",
        "x = mix(x);",
        f"x = x & {1 << shift % 31} ? x + {odd:#x}u : mix(~x);",
        "x = mix(x) + (u64)__builtin_popcountll(x);",
        "x = __builtin_bswap64(x);",
        f"x += (u64)((unsigned __int128)x * {odd:#x}u >> 64);",
        f"x ^= bits(real(x) * {shift}.25 + 1 / (1 + fraction(x))) >> 7;",
    )


def arithmetic(part: Part) -> str:
    """It has no loop of its own, which could be chosen in place of the outer one."""
    body = "\n".join(operation(part) for _ in range(part.between(6, 14)))
    function = part.function("u64", "churn", "long i, u64 x", f"{body}\nreturn x;")
    return f"{operation(part)}\n" + f"x = {function}(i, x);\n" * part.between(2, 10)


def inner_loop(part: Part) -> str:
    most = part.one_of(8, 40, 200)
    trips = part.one_of(f"x % {most}", f"x % 64 ? {most // 4} : {most * 8}", str(most))
    return f"for (u64 left = {trips}; left; left--) {{\n{operation(part)}\nx = mix(x);\n}}"


def table_walk(part: Part) -> str:
    count = part.one_of(16, 256, 1000)
    table = part.array("table", part.one_of(*INTEGERS), count, watched=False)
    if not part.before_loop:
        part.before_round.append(f"{table}[salt % {count}] ^= 1;")
    if part.chance(0.5):
        return f"x = mix(x + {table}[x % {count}]);\n" * part.between(2, 12)
    return f"""
        u64 total = 0;
        for (u64 at = x % 8; at < {min(count, 200)}; at++) total += {table}[at] ^ x;
        x = mix(x ^ total);"""


def recursion(part: Part) -> str:
    body, depth = part.one_of(
        ("return depth ? mix(SELF(x + 1, depth - 1)) ^ SELF(mix(x), depth / 2) : x;", 10),
        ("volatile u64 kept = x;\nif (depth) x = SELF(mix(x), depth - 1);\nreturn x + kept;", part.one_of(20, 200)),
    )
    return f"x = {part.function('u64', 'descend', 'u64 x, u64 depth', body)}(x, x % {depth});"


def libm(part: Part) -> str:
    part.headers.append("math.h")
    calls = ["sin(real(x))", "exp(fraction(x))", "log(1 + fraction(x))", "pow(1 + fraction(x), 2.5)"]
    calls += ["atan2(real(x), 3)", "sqrt(fraction(x))", "cosf((float)fraction(x))", "fmod(real(x), 7.5)"]
    calls += ["tanh(fraction(x))", "floor(real(x))", "(double)expl(fraction(x))", "cbrt(real(x))"]
    return "\n".join(f"x = mix(x ^ bits({call}));" for call in part.random.sample(calls, part.between(2, 5)))


def division(part: Part) -> str:
    steps = [
        "x = mix(x + x / (x >> 40 | 1));",
        "x = mix(x + (u32)x % ((u32)(x >> 50) + 1));",
        "x = mix(x + (u64)((int64_t)x / -(int64_t)((x >> 45) + 2)));",
        "x = mix(x + (u64)(((unsigned __int128)x << 40) % (x >> 3 | 1)));",
    ]
    return "\n".join(part.random.choices(steps, k=part.between(3, 8)))


def long_double(part: Part) -> str:
    """The factor may stay on the x87 stack from one iteration to the next."""
    factor = part.scalar("factor", "long double", "1 + fraction(salt)")
    steps = f"value = value * {factor} + 1 / (2 + value * value);\n" * part.between(1, 6)
    return f"long double value = real(x);\n{steps}x = mix(x ^ long_bits(value));"


def switch_table(part: Part) -> str:
    count = part.between(5, 16)
    cases = "\n".join(f"case {at}: {operation(part)}{part.one_of(' break;', ' break;', '')}" for at in range(count))
    selector = part.one_of(f"x % {count + 1}", f"(u64)__builtin_ctzll(x | {1 << count})")
    body = f"switch ({selector}) {{\n{cases}\n}}\nreturn mix(x);"
    function = part.function("u64", "choose", "long i, u64 x", body, may_inline=True)
    return f"x = {function}(i, x);\n" * part.between(1, 4)


def function_pointers(part: Part) -> str:
    count, table = part.between(2, 6), part.name("steps")
    steps = [part.function("u64", f"step{at}", "long i, u64 x", f"{operation(part)}\nreturn x;") for at in range(count)]
    part.declarations.append(f"u64 (*{table}[])(long, u64) = {{{', '.join(steps)}}};")
    # Some targets are seldom called, and some only late in the run.
    selector = part.one_of(f"x % {count}", f"{part.gap()} % {count}")
    return f"x = mix({table}[{selector}](i, x));\n" * part.between(1, 5)


def strings(part: Part) -> str:
    most = part.one_of(20, 100, 600, 5000)
    source = part.array("source", "u8", most + 8, IN_MEMORY, watched=False)
    body = f"""
        char text[{most + 1}], copy[{most + 1}];
        size_t length = 1 + x % {most};
        memset(text, 'a' + (int)(x >> 60), length);
        memcpy(text, source + (x >> 20) % 8, length / 2);
        text[length] = 0;
        memmove(text + 1, text, length - 1);
        strcpy(copy, text);
        return mix(x + strlen(copy) + (u8)text[length / 3] + (memchr(text, 'c', length) != NULL));"""
    return f"x = {part.function('u64', 'edit', 'const u8 *source, u64 x', body, may_inline=True)}({source}, x);"


def formatting(part: Part) -> str:
    arguments = part.one_of('"%lu", x', '"%lx %5ld", x, (long)i', '"%.9g", real(x)')
    return f"""
        char text[64];
        int length = snprintf(text, sizeof text, {arguments});
        x = mix(x + (u64)length + (u8)text[length / 2] + {part.one_of("strlen(text)", "strtoul(text, NULL, 10)")});"""


def dynamic_stack(part: Part) -> str:
    use = """
        ESCAPE(cells);
        for (u64 at = 0; at < count; at++) cells[at] = x = mix(x);
        x ^= cells[x % count];"""
    count = f"u64 count = 1 + x % {part.one_of(4, 30, 100)};"
    if part.chance(0.4):
        return f"{count}\nu64 cells[count];{use}"
    cells = part.one_of("u64 cells[count];", "u64 *cells = (u64 *)__builtin_alloca(8 * count);")
    return f"x = {part.function('u64', 'spread', 'u64 x', f'{count} {cells}{use} return x;')}(x);"


def struct_values(part: Part) -> str:
    kind, count = f"struct {part.name('value')}", part.one_of(1, 3, 9, 40)
    part.declarations.append(f"{kind} {{ double weight; u64 words[{count}]; }};")
    body = f"value.words[x % {count}] += x;\nvalue.weight += real(x);\nreturn value;"
    function = part.function(kind, "alter", f"{kind} value, u64 x", body)
    calls = f"value = {function}(value, x = mix(x));\n" * part.between(1, 4)
    return f"{kind} value = {{fraction(x), {{x}}}};\n{calls}x ^= bits(value.weight) + value.words[(x >> 9) % {count}];"


def sorting(part: Part) -> str:
    """The C library calls back into the program."""
    body = "return (load4(left) > load4(right)) - (load4(left) < load4(right));"
    compare, count = part.function("int", "compare", "const void *left, const void *right", body), part.between(3, 12)
    return f"""
        u32 keys[{count}];
        for (int at = 0; at < {count}; at++) keys[at] = (u32)(x = mix(x));
        qsort(keys, {count}, sizeof *keys, {compare});
        x += keys[x % {count}];"""


def virtual_calls(part: Part) -> str:
    base, count = part.name("Shape"), part.between(2, 4)
    part.declarations.append(f"struct {base} {{ u64 bias = 7; virtual u64 apply(long i, u64 x) const = 0; }};")
    for at in range(count):
        method = f"u64 apply(long i, u64 x) const override {{\n{operation(part)}\nreturn x + bias;\n}}"
        part.declarations.append(f"struct {base}_{at} : {base} {{\n{method}\n}};")
    shapes = part.array("shapes", f"{base} *", count, [Home.STATIC, Home.HEAP], watched=False)
    part.setup += [f"{shapes}[{at}] = new {base}_{at};" for at in range(count)]
    return f"x = mix({shapes}[x % {count}]->apply(i, x));\n" * part.between(1, 6)


FEATURES = [
    Feature(arithmetic, weight=7),
    Feature(inner_loop, weight=2),
    *map(Feature, [table_walk, recursion, libm, division, long_double, switch_table, function_pointers, strings]),
    *map(Feature, [dynamic_stack, struct_values]),
    Feature(formatting, weight=0.5),
    Feature(sorting, weight=0.5),
    Feature(virtual_calls, needs_cpp=True),
]
