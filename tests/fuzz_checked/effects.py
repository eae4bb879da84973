"""Features that use state other than the program's memory: files, the kernel, `errno` and the processor's modes."""

from part import ANY_RATE, OUTSIDE_FRAME, SELDOM, Feature, Home, Part, Rate

STRICT_FLOATS = ["-frounding-math", "-ftrapping-math"]


def printing(part: Part) -> str:
    flushes = part.chance(0.3)
    gap = part.gap(SELDOM if flushes else ANY_RATE)
    line = part.one_of(
        'printf("%ld %lx\\n", (long)i, x);',
        'printf("%.6g\\n", real(x));',
        'x += (u64)printf("%lu\\n", x >> x % 64);',
        "char line[] = {(char)('a' + x % 26), (char)('a' + i % 26), 0};\nputs(line);",
    )
    return f"if ({gap}) {{\n{line}\n{'fflush(stdout);' * flushes}\n}}"


def system_call(part: Part) -> str:
    """The kernel reads what earlier iterations stored, writes what later ones read, or fails."""
    part.headers += ["unistd.h", "sys/syscall.h"]
    gap, cells, table = part.gap([*SELDOM, Rate.FREQUENT]), part.cells("sent"), part.array("received", "u64", 4)
    ends = part.array("ends", "int", 2, [Home.STATIC], watched=False)
    part.setup.append(f"if (pipe({ends})) abort();")
    call = part.one_of(
        f"x += (u64)write({ends}[1], &{cells}[i - {gap}], 8);\nx += (u64)read({ends}[0], &{table}[x % 4], 8);",
        "x += (u64)close(-1);",
        'long answer = SYS_getuid;\n__asm__ volatile("syscall" : "+a"(answer) : : "rcx", "r11", "memory");\n'
        "x += (u64)answer;",
    )
    return f"{cells}[i] = x;\nx += {table}[x % 4];\nif ({gap}) {{\n{call}\n}}"


def discarded_page(part: Part) -> str:
    """Memory changes with no store."""
    part.headers.append("sys/mman.h")
    page = part.variable("page", "u64 *")
    part.setup.append(f"{page} = (u64 *)map_private(PAGE);")
    part.before_round.append(f"fill({page}, 64);")
    return f"x += {page}[x % 8];\nif ({part.gap(SELDOM)}) madvise({page}, PAGE, MADV_DONTNEED);"


def libm_errno(part: Part) -> str:
    part.headers.append("math.h")
    gap = part.gap()
    call = part.one_of(
        f"log(1 + fraction(x) - 3 * ({gap} != 0))",
        f"sqrt(fraction(x) - 2 * ({gap} != 0))",
        f"exp(fraction(x) + 1000 * ({gap} != 0))",
        f"log((double)(1 - (int)({gap} != 0) * (1 + (int)(x & 1))))",
    )
    read = part.one_of(
        "",
        "x += (u64)errno;",
        "x += (u64)errno;\nerrno = 0;",
        f"if ({part.gap()}) {{\nx += (u64)errno;\nerrno = 0;\n}}",
    )
    return f"x ^= bits({call});\nBARRIER();\n{read}"


def float_flags(part: Part) -> str:
    """One iteration raises a flag, and a later one or the caller tests it."""
    part.headers.append("fenv.h")
    part.flags += STRICT_FLOATS
    kind, gap = part.one_of(*["double"] * 2, "long double"), part.gap()
    huge, tiny = ("1e300", "1e-300") if kind == "double" else ("1e4000L", "1e-4000L")
    operands = part.name("operands")
    part.declarations.append(f"volatile {kind} {operands}[] = {{2, {part.one_of(huge, tiny, '__builtin_inf()')}}};")
    test = "x += (u64)fetestexcept(FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID);"
    action = part.one_of("", test, f"{test}\nfeclearexcept(FE_ALL_EXCEPT);", "feclearexcept(FE_ALL_EXCEPT);")
    return f"""
        {kind} operand = {operands}[{gap} != 0];
        volatile {kind} outcome = operand * operand - operand;
        if ({part.one_of("1", part.gap(), part.gap(SELDOM))}) {{
            {action}
        }}"""


def rounding_mode(part: Part) -> str:
    part.headers.append("fenv.h")
    part.flags += STRICT_FLOATS
    kind, mode = part.one_of("float", "double", "long double"), "(int)(x >> 62) * FE_DOWNWARD"
    use = f"volatile {kind} third = ({kind})real(x) / 3;\nx += long_bits(third);"
    return part.one_of(
        f"if ({part.gap()}) fesetround({mode});\n{use}",
        f"fesetround({mode});\n{use}\nif (!{part.gap()}) fesetround(FE_TONEAREST);",
        f"{use}\nfesetround(FE_UPWARD * (int)(round_number % 2));",
    )


def clock_reading(part: Part) -> str:
    part.headers.append("time.h")
    record = part.never_falls("(u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec", "the clock never goes back")
    return f"struct timespec now;\nclock_gettime(CLOCK_MONOTONIC, &now);\n{record}"


def thread_identity(part: Part) -> str:
    part.headers.append("pthread.h")
    own = part.scalar("own_variable", homes=[Home.THREAD_LOCAL])
    identity = part.one_of("pthread_self()", f"&{own}", "&errno")
    function = part.function("u64", "identify", "void", f"BARRIER();\nreturn (u64){identity};")
    first = part.variable("first_identity")
    part.setup.append(f"{first} = {function}();")
    return f"x += {function}() - {first};"


def escaped_address(part: Part) -> str:
    """An address of the stack or the code is stored. It varies between runs, but its distance to another does not."""
    address = part.one_of("__builtin_frame_address(0)", "__builtin_return_address(0)")
    function = part.function("u64", "locate", "void", f"BARRIER();\nreturn (u64){address};")
    anchor, stored = part.name("anchor"), part.array("address", "u64", 1, OUTSIDE_FRAME, watched=False)
    part.before_loop.append(f"u64 {anchor} = {stored}[0] = {function}();")
    part.after_loop.append(f"{part.result('distance')} = {stored}[0] - {anchor};")
    return f"u64 address = {function}();\nif ({part.gap()}) {stored}[0] = address;"


FEATURES = [
    Feature(printing, weight=3),
    Feature(system_call, weight=1.5),
    Feature(libm_errno, weight=1.5, claims=frozenset({"poles"})),
    *map(Feature, [float_flags, rounding_mode]),
    *(Feature(build, weight=0.5) for build in [discarded_page, clock_reading, thread_identity, escaped_address]),
]
