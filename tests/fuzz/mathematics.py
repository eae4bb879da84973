"""Uses of `math.h` and of Fortran's intrinsics, as templates over the operands `{x}` and `{y}`."""

from random import Random

UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs floor j0 j1 log log10
log1p log2 logb nearbyint nextdown nextup rint round roundeven significand sin sinh sqrt tan tanh tgamma trunc y0 y1
ilogb llrint llround lrint lround""".split()
BINARY = "atan2 copysign fdim fmax fmaxmag fmin fminmag fmod hypot nextafter pow remainder".split()
# `{f}` is the suffix of the precision, and `{real}` its type.
OTHERS = [
    "fma{f}({x}, {y}, s)",
    "ldexp{f}({x}, 3)",
    "ldexp{f}({x}, (int)({y}))",
    "scalbn{f}({x}, -140)",
    "scalbln{f}({x}, n)",
    "jn{f}(2, {x})",
    "yn{f}(2, {x})",
    "nexttoward{f}({x}, {y})",
    '({x} > 2 ? nan{f}("7") : {y})',
    "({{ int power = 0; {real} part = frexp{f}({x}, &power); part + power; }})",
    "({{ {real} whole; {real} part = modf{f}({x}, &whole); part - whole; }})",
    "({{ int low = 0; {real} rest = remquo{f}({x}, {y}, &low); rest + low; }})",
    "({{ int sign = 0; {real} size = lgamma{f}_r({x}, &sign); size * sign; }})",
    "({{ {real} sine, cosine; sincos{f}({x}, &sine, &cosine); sine - cosine; }})",
]
# What most numerical code calls.
COMMON = [f"{name}{{f}}({{x}})" for name in "exp log sin cos sqrt tanh floor".split()] + ["pow{f}({x}, {y})"]
FUNCTIONS = [f"{name}{{f}}({{x}})" for name in UNARY] + [f"{name}{{f}}({{x}}, {{y}})" for name in BINARY] + OTHERS
SETS_ERRNO = [f"{name}{{f}}({{x}})" for name in "log log log sqrt acos log10 log1p atanh".split()]
SETS_ERRNO += ["exp{f}({x} * 400)", "pow{f}({x}, {y})"]

# Compilers turn these into a few instructions.
USUAL_TESTS = ["signbit"] * 12 + ["isnan"] * 3 + ["isinf", "isfinite", "isnormal"]
TESTS = [f"{name}(({{real}})({{x}}))" for name in USUAL_TESTS]
TESTS += [f"fpclassify(({{real}})({{x}})) == FP_{kind}" for kind in "NAN INFINITE ZERO SUBNORMAL NORMAL".split()]
TESTS += [
    f"{name}(({{real}})({{x}}), ({{real}})({{y}}))"
    for name in "isgreater isgreaterequal isless islessequal islessgreater isunordered".split()
]
INLINE = [f"(({test}) ? {{y}} * 3 : {{y}} - s)" for test in TESTS] + [f"({{y}} + ({test}))" for test in TESTS]
INLINE += 3 * ["copysign{f}({x}, {y})", "(-({x}))", "(-fabs{f}({x}))", "fmax{f}({x}, {y})", "fmin{f}({x}, {y})"]
INLINE += ["fpclassify(({real})({x}))", "({real})({x})", "(int)({x})", "(long)({x})", "({x} == {y})", "({x} != {y})"]
INLINE += ["({x} > 2 ? INFINITY : {y})", "({x} > 2 ? -NAN : {y})", "({x} * M_PI)", "fma{f}({x}, {y}, s)"]

FORTRAN_FUNCTIONS = [f"{name}({{x}})" for name in "exp log sin cos tan tanh atan erf gamma log10 asinh".split()]
FORTRAN_FUNCTIONS += ["atan2({x}, {y})", "hypot({x}, {y})", "mod({x}, {y})", "({x}) ** ({y})", "anint({x})"]
FORTRAN_INLINE = ["sign({x}, {y})", "abs({x})", "max({x}, {y})", "min({x}, {y})", "dim({x}, {y})", "aint({x})"]
FORTRAN_INLINE += ["sqrt({x})", "merge(s, {y}, isnan({x}))", "(s * floor({x}))", "(s * int({x}))", "(-{x})"]


def fill(random: Random, templates: list[str], element: str, x: str, y: str) -> str:
    """Mostly in the precision of the elements."""
    real = random.choices([element, "float", "double", "long double"], [70, 14, 14, 2])[0]
    suffix = {"float": "f", "double": "", "long double": "l"}[real]
    return random.choice(templates).format(x=x, y=y, f=suffix, real=real)
