"""The code around a nest, which reads a value that the nest sometimes writes, in ways that are easy to overlook."""

from dataclasses import dataclass
from random import Random

from features import Feature, Features


@dataclass(frozen=True)
class Reader:
    before: str = ""
    after: str = ""
    slot: str = ""
    """Where the nest puts the value."""
    is_counter: bool = True
    """Whether that is a counter, or else an element."""
    leave: str = ""
    """A statement that leaves the nest, and leads to the read."""


def random_reader(random: Random, features: Features) -> Reader:
    is_counter = random.random() < 0.7
    kind = random.choice(["int", "int", "long", "short"]) if is_counter else "ELEMENT"
    note = "note" if is_counter else "note_element"
    declared, read = f"{random.choice(['', '', '', 'volatile '])}{kind} last = -1;\n", f"{note}(last);"
    if Feature.FORTRAN in features:
        has_slot = Feature.LIVE_OUT in features
        return Reader("last = -1\n", "t = t + last\n", "last") if has_slot else Reader()
    if Feature.LIVE_OUT in features:
        return Reader(
            declared, random.choice([read, f"note_aside(0); {read}", f"if (n & 1) {read}"]), "last", is_counter
        )
    if Feature.CATCH in features:
        caught = f"catch ({random.choice(['const Failure &', '...'])}) {{ {read} }}"
        if random.random() < 0.6:
            return Reader(declared, f"try {{ fail(n); }} {caught}", "last", is_counter)
        leave = random.choice(["fail(i)", "throw Failure{i}"])
        return Reader(f"{declared}try {{\n", f"fail(n); }} {caught}", "last", is_counter, leave)
    if Feature.DESTRUCTOR in features:
        guard = f"struct Guard {{ decltype(last) &seen; bool is_armed; ~Guard() {{ if (is_armed) {note}(seen); }} }};\n"
        before = f"{declared}{guard}try {{\nGuard guard{{last, true}};\n"
        after = "fail(n); guard.is_armed = false; } catch (const Failure &failure) { note(failure.at); }"
        return Reader(before, after, "last", is_counter, random.choice(["", "fail(i)"]))
    if Feature.SETJMP in features:
        before = f"volatile {kind} last = -1;\njmp_buf back;\nif (setjmp(back)) {{ {read} return; }}\n"
        return Reader(before, "leap(back, n);", "last", is_counter, random.choice(["", "", "leap(back, i)"]))
    if Feature.KEPT_POINTER in features:
        slot = random.choice(["state->last", "state->last", "state->count"]) if is_counter else "state->best"
        # Each other value that lives across the calls changes which register the pointer gets.
        kept = " ".join(random.sample(["a[0] = 0;", "b[0] = 0;", "note(n);", "note(*d > 0);"], random.randint(0, 3)))
        return Reader("", f"note_state(state); {slot} = -1; note_aside(0); {kept}", slot, is_counter)
    if Feature.NARROW_READ in features:
        # Otherwise the compiler mostly keeps the slot in a register until the nest has ended.
        before = "volatile " * (random.random() < 0.7)
        before += f"union {{ {kind} all[4]; unsigned char bytes[4 * sizeof({kind})]; }} slots = {{{{1, -3}}}};\n"
        after = random.choice(
            [
                f"note(((volatile unsigned char *)&slots)[sizeof({kind}) + 1]);",
                f"note(((volatile unsigned char *)&slots)[2 * sizeof({kind}) - 1]);",
                f"note_bytes_before((const void *)(slots.all + 3), 2 * sizeof({kind}));",
                f"{note}((slots.all + 3)[-(long)((unsigned)me / 2 + 2)]);",
                f"note(slots.bytes[sizeof({kind}) + (n & 1)]);",
                f"{note}(slots.all[(n > 0) + (n > pitch)]);",
                f"note_bytes((const void *)slots.bytes, 2 * sizeof({kind}));",
            ]
        )
        return Reader(before, after, "slots.all[1]", is_counter)
    if Feature.COLD_PATH in features:
        after = f"note_aside(0); if (__builtin_expect(pitch > n, 0)) {{ note_cold(0); {read} }}"
        return Reader(declared, after, "last", is_counter)
    return Reader()
