// Tests of a float's sign and class. gcc reads signs with movmskpd, beside a lane that holds leftovers.
// build: gcc -O2
// build: gcc -O1
// build: clang -O2
// build: gcc -O2 -mavx2
// expect: accelerated
#include "../work.h"

enum { COUNT = 60000 };

OPAQUE static void classify(int n, double *restrict out, const double *restrict in) {
    FOR(i, n) {
        double x = in[i], y = out[i] * 0.5;
        if (signbit(x)) y += 3;
        out[i] = y + copysign(0.25, x) + isinf(x) + (isnan(x) ? 7 : 0) + fpclassify(x);
    }
}

int main(int argc, char **argv) {
    const double odd[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN, 1e-310, -1e-310};
    double *in = random_doubles(COUNT), *out = calloc(COUNT, sizeof *out);
    FOR(i, COUNT) in[i] = i % 3 ? in[i] - 0.5 : odd[i / 3 % 8];
    REPEAT(400) classify(COUNT + 1 - argc, out, in);
    printf("flags %x\n", fetestexcept(FE_ALL_EXCEPT));
    print_checksum(out, COUNT * sizeof *out);
}
