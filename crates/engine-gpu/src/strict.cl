
// Each of these takes the device's result and the operands. It notes the flags, and gives the result that x86 gives.
static BITS magnitude_TYPE(FLOAT a) { return as_BITS(a) & ~SIGN_TYPE; }
static bool is_nan_TYPE(FLOAT a) { return magnitude_TYPE(a) > INFINITE_TYPE; }
static bool is_finite_TYPE(FLOAT a) { return magnitude_TYPE(a) < INFINITE_TYPE; }
static bool is_zero_TYPE(FLOAT a) { return magnitude_TYPE(a) == 0; }
static bool is_signalling_TYPE(FLOAT a) { return is_nan_TYPE(a) & ((as_BITS(a) & QUIET_TYPE) == 0); }
static bool is_denormal_TYPE(FLOAT a) { return magnitude_TYPE(a) - 1 < LEAST_TYPE - 1; }
// It may have been rounded up from below the least normal number.
static bool is_tiny_TYPE(FLOAT a) { return magnitude_TYPE(a) <= LEAST_TYPE; }
// The rounding error of a product of this size may itself be too small to hold.
static bool is_small_TYPE(FLOAT a) { return magnitude_TYPE(a) < SMALL_TYPE; }

static void read_TYPE(FLOAT a, FLOAT b, Flags *flags) {
    flags->doubted |= (is_denormal_TYPE(a) | is_denormal_TYPE(b)) ? DENORMAL_OPERAND : 0;
}

// For a result that is infinite or NaN. An infinity from finite operands raises `cause`.
static FLOAT not_finite_TYPE(FLOAT result, FLOAT a, FLOAT b, FLOAT c, uint cause, Flags *flags) {
    if (!is_nan_TYPE(result)) {
        flags->raised |= (is_finite_TYPE(a) & is_finite_TYPE(b) & is_finite_TYPE(c)) ? cause : 0;
        return result;
    }
    const bool is_new = !(is_nan_TYPE(a) | is_nan_TYPE(b) | is_nan_TYPE(c));
    flags->raised |= (is_new | is_signalling_TYPE(a) | is_signalling_TYPE(b) | is_signalling_TYPE(c)) ? INVALID : 0;
    const BITS first = is_nan_TYPE(a) ? as_BITS(a) : is_nan_TYPE(b) ? as_BITS(b) : as_BITS(c);
    return as_FLOAT((is_new ? SIGN_TYPE | INFINITE_TYPE : first) | QUIET_TYPE);
}

// Taking the larger term from a rounded sum is exact, so it gives the other only if the sum is.
static bool is_sum_TYPE(FLOAT sum, FLOAT a, FLOAT b) { return (sum - a == b) & (sum - b == a); }

// `error` is zero if the result is exact, and may be zero in any case if `is_unsure`.
static void round_TYPE(FLOAT error, bool is_unsure, Flags *flags) {
    flags->raised |= is_zero_TYPE(error) ? 0 : INEXACT;
    flags->doubted |= is_unsure ? INEXACT : 0;
}

// A sum that is tiny is exact, so it never underflows.
static FLOAT sum_TYPE(FLOAT result, FLOAT a, FLOAT b, bool subtracts, Flags *flags) {
    read_TYPE(a, b, flags);
    if (!is_finite_TYPE(result)) return not_finite_TYPE(result, a, b, b, OVERFLOW | INEXACT, flags);
    if (!(flags->raised & INEXACT)) flags->raised |= is_sum_TYPE(result, a, subtracts ? -b : b) ? 0 : INEXACT;
    return result;
}

static FLOAT product_TYPE(FLOAT result, FLOAT a, FLOAT b, Flags *flags) {
    read_TYPE(a, b, flags);
    if (!is_finite_TYPE(result)) return not_finite_TYPE(result, a, b, b, OVERFLOW | INEXACT, flags);
    const bool has_digits = !(is_zero_TYPE(a) | is_zero_TYPE(b));
    flags->doubted |= (has_digits & is_tiny_TYPE(result)) ? UNDERFLOW : 0;
    if (!(flags->raised & INEXACT) && has_digits) round_TYPE(fma(a, b, -result), is_small_TYPE(result), flags);
    return result;
}

static FLOAT quotient_TYPE(FLOAT result, FLOAT a, FLOAT b, Flags *flags) {
    read_TYPE(a, b, flags);
    if (!is_finite_TYPE(result))
        return not_finite_TYPE(result, a, b, b, is_zero_TYPE(b) ? DIVIDE_BY_ZERO : OVERFLOW | INEXACT, flags);
    const bool has_digits = !is_zero_TYPE(a) & is_finite_TYPE(b);
    flags->doubted |= (has_digits & is_tiny_TYPE(result)) ? UNDERFLOW : 0;
    if (!(flags->raised & INEXACT) && has_digits) round_TYPE(fma(result, b, -a), is_small_TYPE(a), flags);
    return result;
}

static FLOAT root_TYPE(FLOAT result, FLOAT a, Flags *flags) {
    read_TYPE(a, a, flags);
    if (!is_finite_TYPE(result)) return not_finite_TYPE(result, a, a, a, 0, flags);
    if (!(flags->raised & INEXACT) && !is_zero_TYPE(a)) round_TYPE(fma(result, result, -a), is_small_TYPE(a), flags);
    return result;
}

// A NaN keeps its sign, whichever of the product and the addend is negated.
static FLOAT fused_TYPE(FLOAT a, FLOAT b, FLOAT c, bool negates_product, bool negates_addend, Flags *flags) {
    const FLOAT factor = negates_product ? -a : a, addend = negates_addend ? -c : c;
    const FLOAT result = fma(factor, b, addend), product = factor * b;
    const bool has_digits = !(is_zero_TYPE(a) | is_zero_TYPE(b));
    read_TYPE(a, b, flags);
    read_TYPE(c, c, flags);
    if (!is_finite_TYPE(result)) {
        // IEEE 754 leaves it to the processor whether zero times infinity plus a NaN is invalid.
        flags->doubted |= (is_nan_TYPE(c) & is_nan_TYPE(product) & !is_nan_TYPE(a) & !is_nan_TYPE(b)) ? INVALID : 0;
        return not_finite_TYPE(result, a, b, c, OVERFLOW | INEXACT, flags);
    }
    // What is left when a larger product cancels is exact.
    flags->doubted |= (has_digits & is_tiny_TYPE(result) & is_small_TYPE(product)) ? UNDERFLOW : 0;
    if (!(flags->raised & INEXACT) && has_digits) {
        if (is_small_TYPE(product) || !is_finite_TYPE(product) || !is_zero_TYPE(fma(factor, b, -product)))
            flags->doubted |= INEXACT;
        else
            flags->raised |= is_sum_TYPE(result, product, addend) ? 0 : INEXACT;
    }
    return result;
}

static FLOAT whole_TYPE(FLOAT result, FLOAT a, Flags *flags) {
    read_TYPE(a, a, flags);
    return is_nan_TYPE(a) ? not_finite_TYPE(a, a, a, a, 0, flags) : result;
}

static bool order_TYPE(bool result, FLOAT a, FLOAT b, bool is_quiet, Flags *flags) {
    read_TYPE(a, b, flags);
    const bool is_invalid = is_quiet ? is_signalling_TYPE(a) | is_signalling_TYPE(b) : is_nan_TYPE(a) | is_nan_TYPE(b);
    flags->raised |= is_invalid ? INVALID : 0;
    return result;
}

// Choosing between bits keeps a compiler from using the device's own minimum, which treats NaNs and zeros otherwise.
static FLOAT choice_TYPE(bool takes_first, FLOAT a, FLOAT b, Flags *flags) {
    return as_FLOAT(order_TYPE(takes_first, a, b, false, flags) ? as_BITS(a) : as_BITS(b));
}

// The integer type reaches from -limit up to, and without, limit.
static ulong truncated_TYPE(ulong result, FLOAT a, FLOAT limit, Flags *flags) {
    const FLOAT whole = trunc(a);
    read_TYPE(a, a, flags);
    flags->raised |= !(whole >= -limit && whole < limit) ? INVALID : whole != a ? INEXACT : 0;
    return result;
}

static FLOAT converted_TYPE(FLOAT result, long a, Flags *flags) {
    const ulong size = abs(a);
    flags->raised |= a != 0 && size >> DIGITS_TYPE >= (size & -size) ? INEXACT : 0;
    return result;
}
