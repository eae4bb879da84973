/* Nests whose exception flags and NaNs are looked at. Arguments: the way, and the number of ordinary rounds. */
#include "../cases/work.h"
#include <xmmintrin.h>

enum { CELLS = 160000, PLANTED = 77777 };

OPAQUE static void blend(double *restrict out, const double *restrict a, const double *restrict b) {
    FOR(at, CELLS) out[at] = a[at] * b[at] - a[at] / b[at];
}

OPAQUE static void smooth(long count, double *restrict out, const double *restrict a, const double *restrict b) {
    for (long at = 1; at < count; at++) out[at] = out[at - 1] + a[at] * b[at];
}

OPAQUE static void min_plus(double out[restrict N][N], double a[restrict N][N]) {
    FOR(i, N) FOR(k, N) FOR(j, N) {
        double way = a[i][k] + a[k][j];
        out[i][j] = way < out[i][j] ? way : out[i][j];
    }
}

static double from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double *a, *b, *out;

/* Gives the flags of one call, with that for denormal operands. */
static unsigned call(const char *way) {
    static volatile long count = CELLS;
    _mm_setcsr(_mm_getcsr() & ~0x3f);
    if (!strcmp(way, "paths")) min_plus((void *)out, (void *)a);
    else if (!strcmp(way, "smooth")) smooth(count, out, a, b);
    else blend(out, a, b);
    return _mm_getcsr() & 0x3f;
}

static void plant(const char *way, double first, double second) {
    a[PLANTED] = first, b[PLANTED] = second;
    printf("%02x ", call(way));
    print_checksum(out, CELLS * sizeof *out);
}

int main(int argc, char **argv) {
    const char *way = argv[1];
    unsigned long history = 0;
    a = random_doubles(CELLS), b = random_doubles(CELLS), out = random_doubles(CELLS);
    if (!strcmp(way, "paths")) FOR(at, N * N) a[at] = at % 3 ? INFINITY : at % 7, out[at] = INFINITY;
    if (!strcmp(way, "tiny")) a[PLANTED] = b[PLANTED] = 1e-200;
    REPEAT(size_argument(argc, argv, 2)) history = 67 * history + call(way);
    printf("%lx\n", history);
    plant(way, 1e300, 1e300);
    plant(way, 2, 0);
    plant(way, INFINITY, 0);
    plant(way, from_bits(0x7ff00000000007a2), from_bits(0xfff8000000000001));
    plant(way, 3, from_bits(0xfff8000000000123));
    if (strcmp(way, "loud") && strcmp(way, "paths")) plant(way, 1e-310, 1e10), plant(way, 1e-170, 1e-170);
}
