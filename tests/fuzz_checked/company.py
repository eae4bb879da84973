"""Features with another thread or process. What they print does not depend on how the two are scheduled."""

from collections.abc import Callable

from part import SELDOM, Feature, Home, Part

# Each round begins and ends with a meeting, which must not take most of the time.
LEAST_CAPACITY = 1000


class Companion:
    """Shares memory with the loop, and runs a task beside each round."""

    def __init__(self, part: Part, is_process: bool) -> None:
        self.part = part
        self.is_process = is_process
        self.homes = [Home.SHARED] if is_process else [Home.STATIC, Home.HEAP]

    def scalar(self, stem: str) -> str:
        return self.part.scalar(stem, "u64", "0", self.homes)

    def cells(self, stem: str, kind: str = "u64", each: int = 1) -> str:
        return self.part.cells(stem, kind, each, self.homes)

    def start(self, task: str, turn: str = "AFTER_LOOP") -> None:
        """Until the companion starts, the program's thread runs the task at its `turn`."""
        part = self.part
        function = part.function("void", "task", "long trips, u64 salt", f"unsigned spins = 0;\n{task}")
        body = "PROCESS" if self.is_process else "THREAD"
        part.setup.append(f"accompany({function}, {body}, {turn}, {part.onset()});")


def producer(part: Part, companion: Companion) -> str:
    feed, ready = companion.cells("feed"), companion.scalar("ready")
    task = f"""
        for (long at = 0; at < trips; at++) {{
            u64 value = salt + (u64)at;
            for (int step = 0; step < {part.one_of(1, 20, 100)}; step++) value = mix(value);
            {feed}[at] = value;
            if (at % {part.one_of(1, 16, 200)} == 0) RELEASE({ready}, (u64)at + 1);
        }}
        RELEASE({ready}, (u64)trips);"""
    companion.start(task, "BEFORE_LOOP")
    return f"unsigned spins = 0;\nwhile (ACQUIRE({ready}) <= (u64)i) relax(&spins);\nx += {feed}[i];"


def consumer(part: Part, companion: Companion) -> str:
    """It takes each item as soon as it is published, and may overwrite it."""
    items, published, digest = companion.cells("items"), companion.scalar("published"), companion.scalar("consumed")
    companion.start(f"""
        for (u64 at = 0;; relax(&spins)) {{
            int is_over = is_round_over();
            for (u64 end = ACQUIRE({published}); at < end; at++) {{
                {digest} = mix({digest} + {items}[at]);
                {part.one_of("", f"{items}[at] = 0;")}
            }}
            if (is_over) break;
        }}""")
    guard = part.one_of("", f"if (i % {part.between(2, 50)} == 0) ")
    return f"{items}[i] = x;\n{guard}RELEASE({published}, (u64)i + 1);"


def server(part: Part, companion: Companion) -> str:
    """At an event the loop waits while the companion changes a table that every iteration reads."""
    table = part.array("served", "u64", 4, companion.homes)
    asked, answered = companion.scalar("asked"), companion.scalar("answered")
    companion.start(f"""
        for (; !is_round_over(); relax(&spins)) {{
            u64 request = ACQUIRE({asked});
            if (request == {answered}) continue;
            {table}[request % 4] = mix(salt + request);
            RELEASE({answered}, request);
        }}""")
    return f"""
        x += {table}[x % 4];
        if ({part.gap(SELDOM)} && has_company) {{
            unsigned spins = 0;
            RELEASE({asked}, (u64)i);
            while (ACQUIRE({answered}) != (u64)i) {part.one_of("relax(&spins);", "relax(&spins);", "{}")}
        }}"""


def neighbour(part: Part, companion: Companion) -> str:
    """It owns every second cell, and notices if a store beside one puts an old value back."""
    kind = part.one_of("u8", "u8", "u16", "u32")
    cells = companion.cells("interleaved", kind, 2)
    companion.start(f"""
        volatile {kind} *own = {cells} + 1;
        {kind} pass = 0;
        for (long at = 0; at < trips; at++) own[2 * at] = 0;
        for (int is_over = 0; !is_over; pass++) {{
            is_over = is_round_over();
            for (long at = 0; at < trips; at++) {{
                if (own[2 * at] != pass) broken("a store leaves its neighbours alone");
                own[2 * at] = is_over ? 0 : ({kind})(pass + 1);
            }}
            if (!is_over && pass % 8 == 7) nap();
        }}""")
    return f"{cells}[2 * i] = ({kind})x;"


def versions(part: Part, companion: Companion) -> str:
    """It raises one counter and then another, so the first is never seen behind the second."""
    pair = part.array("versions", "u64", 2, companion.homes, watched=False)
    part.setup.append(f"{pair}[0] = {pair}[1] = 0;")
    companion.start(f"""
        for (; !is_round_over(); relax(&spins)) {{
            RELEASE({pair}[0], {pair}[0] + 1);
            RELEASE({pair}[1], {pair}[0]);
        }}""")
    return f"""
        u64 second = ACQUIRE({pair}[1]);
        if (ACQUIRE({pair}[0]) < second) broken("loads keep their order");
        {part.never_falls("second", "another thread's count never falls")}"""


def atomic_counter(part: Part, companion: Companion) -> str:
    counter = companion.scalar("tickets")
    take = f"__atomic_fetch_add(&{counter}, 1, __ATOMIC_SEQ_CST)"
    companion.start(f"for (long at = 0; at < trips; at++) {{\n{take};\nrelax(&spins);\n}}")
    if part.chance(0.4):
        return part.never_falls(take, "tickets are taken in order")
    return f"if ({part.gap()}) {take};"


def mutex(part: Part, companion: Companion) -> str:
    part.headers.append("pthread.h")
    lock, total = part.array("lock", "pthread_mutex_t", 1, companion.homes, watched=False), companion.scalar("locked")
    part.setup.append(f"""{{
        pthread_mutexattr_t attributes;
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_{"SHARED" if companion.is_process else "PRIVATE"});
        pthread_mutex_init({lock}, &attributes);
        }}""")
    body = f"pthread_mutex_lock({lock});\n{total} += x;\npthread_mutex_unlock({lock});"
    add = part.function("void", "add", "u64 x", body, may_inline=True)
    companion.start(f"for (long at = 0; at < trips; at += 4) {{\n{add}(salt);\nrelax(&spins);\n}}")
    return f"if ({part.gap()}) {add}(x);"


def sleeping_thread(part: Part) -> str:
    part.before_round.append(f"if (round_number == rounds * {part.onset()} / 100) start_sleeper();")
    return ""


def waking_thread(part: Part) -> str:
    wakings = part.variable("wakings", "const u64 *")
    part.setup.append(f"{wakings} = start_waker({part.one_of(100, 1000, 5000)});")
    return part.never_falls(f"ACQUIRE(*{wakings})", "another thread's count never falls") if part.chance(0.5) else ""


def accompanied(role: Callable[[Part, Companion], str], is_process: bool) -> Feature:
    def build(part: Part) -> str:
        return role(part, Companion(part, is_process))

    build.__name__ = f"{role.__name__}_{'process' if is_process else 'thread'}"
    return Feature(build, 0.4 if is_process else 1, claims=frozenset({"companion"}), least_capacity=LEAST_CAPACITY)


ROLES = [producer, consumer, server, neighbour, versions, atomic_counter, mutex]
FEATURES = [
    *(accompanied(role, is_process) for role in ROLES for is_process in [False, True]),
    *(Feature(build, weight=2) for build in [sleeping_thread, waking_thread]),
]
