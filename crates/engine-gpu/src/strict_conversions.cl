
// A NaN keeps its sign and the top of its payload.
static double widened_strictly(float a, Flags *flags) {
    read_f32(a, a, flags);
    if (!is_nan_f32(a)) return (double)a;
    flags->raised |= is_signalling_f32(a) ? INVALID : 0;
    const ulong sign = (ulong)(as_uint(a) & SIGN_f32) << 32;
    return as_double(sign | INFINITE_f64 | QUIET_f64 | (ulong)magnitude_f32(a) << 29);
}

static float narrowed_strictly(double a, Flags *flags) {
    read_f64(a, a, flags);
    if (is_nan_f64(a)) {
        flags->raised |= is_signalling_f64(a) ? INVALID : 0;
        const uint sign = (uint)(as_ulong(a) >> 32) & SIGN_f32;
        return as_float(sign | INFINITE_f32 | QUIET_f32 | ((uint)(as_ulong(a) >> 29) & ~SIGN_f32));
    }
    const float result = (float)a;
    if ((double)result != a) {
        flags->raised |= is_finite_f32(result) ? INEXACT : OVERFLOW | INEXACT;
        flags->doubted |= is_tiny_f32(result) ? UNDERFLOW : 0;
    }
    return result;
}
