"""Features whose signal handlers look at the state in the middle of the loop."""

from part import AT_MOST_EACH_ROUND, SELDOM, Feature, Home, Part, Rate

LEAVE_ROUND = "siglongjmp(escape, 1);"


def install(part: Part, signal: str, body: str) -> None:
    part.headers.append("signal.h")
    handler = part.function("void", "handle", "void *address", body)
    part.setup.append(f"on_signal({signal}, {handler}, {int(part.chance(0.3))});")


def witnessed(part: Part, signal: str, cause: str, response: str) -> str:
    """Runs `cause`. Its handler records the cells of the iterations around it, and then runs `response`."""
    marks, seen = part.cells("marks", homes=[Home.STATIC, Home.HEAP]), part.result("witnessed")
    current = part.variable("current", "volatile long")
    body = f"""
        long at = {current};
        {seen} = mix({seen} + (u64)at) + {marks}[at] + 3 * {marks}[at + 1] + 5 * {marks}[at - (at > 0)];
        {response}"""
    install(part, signal, body)
    return f"{current} = i;\n{marks}[i] = x;\nBARRIER();\n{cause}\nBARRIER();\n{marks}[i] = ~x;"


def guarded_access(part: Part, gap: str) -> tuple[str, str]:
    """Gives a page that is protected before each round, and an access that an event moves onto it."""
    pages, is_store = part.variable("pages", "u8 *"), part.chance(0.5)
    part.setup.append(f"{pages} = (u8 *)map_private(2 * PAGE);\nfill({pages}, 2 * PAGE);")
    part.watch(pages, "u8", f"({pages} + PAGE - 64)", "128")
    page = f"{pages} + PAGE"
    part.before_round.append(f"protect({page}, {int(is_store and part.chance(0.5))}, 0);")
    part.after_round.append(f"protect({page}, 1, 1);")
    # An access may straddle the edge.
    cell = f"*(volatile loose8 *)({page} - 16 + ({gap} != 0) * {part.one_of(12, 16, 40)})"
    return page, f"{cell} = x;" if is_store else f"x += {cell};"


def repaired_fault(part: Part) -> str:
    gap = part.gap(SELDOM)
    page, access = guarded_access(part, gap)
    response = f"{part.result('offset')} = (u64)((u8 *)address - ({page}));\nprotect({page}, 1, 1);"
    return witnessed(part, "SIGSEGV", access, response)


def abandoned_fault(part: Part) -> str:
    _, access = guarded_access(part, part.gap(AT_MOST_EACH_ROUND))
    return witnessed(part, "SIGSEGV", access, LEAVE_ROUND)


def division_fault(part: Part) -> str:
    """In C a division by zero is undefined, so it is written as the instruction."""
    cause = f"""
        u64 remainder = 0, divisor = (u64)({part.gap(AT_MOST_EACH_ROUND)} == 0) * 3, quotient = x;
        __asm__ volatile("divq %2" : "+a"(quotient), "+d"(remainder) : "r"(divisor) : "cc");
        x += quotient;"""
    return witnessed(part, "SIGFPE", cause, LEAVE_ROUND)


def float_trap(part: Part) -> str:
    part.before_round.append("__builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~0x200u); /* Division by zero. */")
    cause = f"""
        double quotient = 1 + fraction(x), divisor = 3 * ({part.gap(AT_MOST_EACH_ROUND)} == 0);
        __asm__ volatile("divsd %1, %0" : "+x"(quotient) : "x"(divisor));
        x += bits(quotient);"""
    return witnessed(part, "SIGFPE", cause, LEAVE_ROUND)


def raised_signal(part: Part) -> str:
    """The handler changes what all later iterations read."""
    setting = part.variable("setting", "volatile u64")
    cause = f"if ({part.gap(SELDOM)}) raise(SIGUSR1);\nx += {setting};"
    return witnessed(part, "SIGUSR1", cause, f"{setting} = mix({setting});")


def timer_invariant(part: Part) -> str:
    """Whenever the handler runs, the iterations before the counter are done, and those after it are not begun."""
    marks = part.cells("stamps", "volatile u32", homes=[Home.STATIC, Home.HEAP])
    progress, stamp = part.variable("progress", "volatile long"), part.variable("stamp", "volatile u32")
    body = f"""
        long done = {progress};
        if (!{stamp}) return;
        for (long at = done > 300 ? done - 300 : 0; at < done + 300 && at < size; at++)
            if (at != done && ({marks}[at] == {stamp}) != (at < done)) broken("a handler sees the loop in order");"""
    install(part, "SIGALRM", body)
    part.setup.append(f"start_timer({part.one_of(200, 1000, 3000)});")
    part.before_round.append(f"{stamp} = 0;\n{progress} = 0;\n{stamp} = (u32)round_number + 1;")
    return f"{marks}[i] = {part.one_of(stamp, '(u32)round_number + 1')};\n{progress} = i + 1;"


def timer_ticks(part: Part) -> str:
    """The loop reads what the handler writes, and once waits for it."""
    ticks = part.variable("ticks", "volatile u64")
    install(part, "SIGALRM", f"{ticks} = {ticks} + 1;")
    part.setup.append(f"start_timer({part.one_of(200, 1000)});")
    return f"""
        u64 now = {ticks};
        if ({part.gap([Rate.ONCE])}) while ({ticks} == now) {{}}
        {part.never_falls("now", "a handler's count never falls")}"""


FEATURES = [
    *(Feature(build, claims=frozenset({"SIGSEGV"}), least_capacity=300) for build in [repaired_fault, abandoned_fault]),
    Feature(division_fault, claims=frozenset({"SIGFPE"})),
    Feature(float_trap, weight=0.5, claims=frozenset({"SIGFPE", "poles"})),
    Feature(raised_signal, weight=0.5),
    Feature(timer_invariant, weight=2, claims=frozenset({"SIGALRM"})),
    Feature(timer_ticks, weight=0.5, claims=frozenset({"SIGALRM"})),
]
