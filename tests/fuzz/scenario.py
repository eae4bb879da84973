"""The driver's settings: the data, and what else goes on in the process."""

from random import Random

from features import COMPANY, ENDS_AT_SENTINEL, FAULTS, SHARING, SMALL_STACKS, THREADS, Feature, Features
from shapes import Shape

Settings = dict[str, int | str]

# Iterations in a round for each cell of a window. Resetting and digesting the data is then a small part of it.
ROUND_LENGTH = 30
COMPANIONS = {Feature.PTHREAD: "pthread", Feature.C11_THREAD: "c11_thread", Feature.FORK: "fork"}
COMPANIONS[Feature.BARE_FORK] = "_Fork"
STACKS = {Feature.COROUTINE: "coroutine", Feature.IN_HANDLER: "handler", Feature.IDLE_ALTSTACK: "idle"}
GAPS = {Feature.NANS: "nan_gap", Feature.INFINITIES: "infinity_gap", Feature.DENORMALS: "denormal_gap"}
# A program stays legal without any of these.
DISPENSABLE = ["company", "trap", "stack", "sandbox", "cancel", "mirror", "flush", "heat_later", *GAPS.values()]


def data_settings(random: Random, features: Features, shape: Shape) -> Settings:
    apart, overlaps = 2 * shape.pitch**2, [0, 1, shape.pitch + 3]
    slowness = 6 if features & {Feature.MATH_FUNCTIONS, Feature.ERRNO} else 3 if Feature.TABLES in features else 1
    settings: Settings = {
        "pitch": shape.pitch,
        "size": shape.size,
        "later_size": shape.later_size,
        "calls": max(2, ROUND_LENGTH * shape.pitch**2 // (shape.iterations * slowness)),
        "c_offset": apart,
        "later_c_offset": apart if Feature.FORTRAN in features else random.choice([apart, apart, *overlaps]),
        "heat_later": int(random.random() < 0.2),
        "early_outliers": random.randrange(2),
        "early_specials": int(random.random() < 0.7),
        "errno": random.choice([0, 11]),
        "tables": int(Feature.TABLES in features),
        "records": (shape.pitch * (max(shape.size, shape.later_size) + 2)) * (Feature.STRUCTS in features),
        "raised": int(Feature.FLAGS in features and random.random() < 0.5),
        "flush": int(bool(features & {Feature.FLAGS, Feature.DENORMALS}) and random.random() < 0.3),
    }
    settings |= {name: random.choice([3, 3, 12, 100, 3000]) for feature, name in GAPS.items() if feature in features}
    if Feature.MIRROR in features:
        settings |= {"mirror": 1, "c_offset": random.choice([apart, *overlaps])}
        settings["later_c_offset"] = random.choice(overlaps)
    return settings


def sharing_settings(random: Random, features: Features, shape: Shape, by_parity: bool) -> Settings:
    if Feature.INTERLEAVED in features:
        return {"ownership": "parity" if by_parity else "scattered", "role": random.choice(["peer", "neighbour"])}
    # A nest that is too small to reach this column does not reach this row either.
    row, column = shape.size * random.randint(5, 7) // 8, random.randint(1, 9)
    sentinel = row * (shape.size if shape.depth == 1 else shape.pitch) + column
    settings: Settings = {"ownership": "prefix", "sentinel": sentinel, "role": "neighbour"}
    if Feature.SEALED_TAIL in features:
        settings["seal"] = random.choice(["writes", "all"])
    return settings


def process_settings(random: Random, features: Features) -> Settings:
    settings: Settings = {}
    if features & (COMPANY | FAULTS | SMALL_STACKS | {Feature.SECCOMP, Feature.IDLE_ALTSTACK}):
        settings["disturb_late"] = int(random.random() < (0.3 if features & THREADS else 0.6))
    for feature in features & COMPANY:
        settings |= {"company": COMPANIONS[feature], "role": "peer"}
        # All companions are the second party, so only one may have shared cells.
        settings["companions"] = 1 if features & SHARING else random.choice([1, 3 if feature in THREADS else 2])
    for feature in features & STACKS.keys():
        settings["stack"] = STACKS[feature]
    if features & FAULTS:
        settings["trap"] = "short_file" if Feature.SHORT_FILE in features else random.choice(["writes", "all"])
        settings["handler"] = random.choice(["resumes", "jumps"])
        settings |= {"trap_window": random.choice([0, 0, 0, 1, 2, 3]), "handler_stack": random.randrange(2)}
    if Feature.SECCOMP in features:
        settings["sandbox"] = random.choice(["prctl", "prctl", "syscall", "inherited"])
        settings["verdict"] = random.choice(["kill", "kill", "trap", "error", "error"])
        settings["forbidden"] = random.getrandbits(32) & random.getrandbits(32)
    if Feature.CANCEL in features:
        settings["cancel"] = random.choice(["asynchronous", "asynchronous", "deferred"])
    return settings


def random_settings(random: Random, features: Features, shape: Shape, by_parity: bool) -> Settings:
    settings = data_settings(random, features, shape) | process_settings(random, features)
    if features & SHARING:
        assert shape.depth < 3 or not features & ENDS_AT_SENTINEL
        settings |= sharing_settings(random, features, shape, by_parity)
    return {name: value for name, value in settings.items() if value != 0}
