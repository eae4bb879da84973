// Calls of libm, of which the last that fails leaves its errno.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// build: gcc -O2 -fno-plt
// expect: accelerated
#include "../work.h"

OPAQUE static void kernel_sums(int n, double *out, const double *x) {
    FOR(i, n) FOR(j, n) out[i] += exp(-x[i] * x[j]) * sin(x[j]) + log(x[i] + x[j]);
}

int main(int argc, char **argv) {
    double *out = calloc(800, 8), *x = random_doubles(800);
    REPEAT(10) {
        x[700] = round % 2 ? 0 : 1, x[round % 4 < 2 ? 300 : 750] = -1e-9, x[round % 4 < 2 ? 750 : 300] = 1;
        errno = 0;
        kernel_sums(799 + argc, out, x);
        printf("errno %d\n", errno);
    }
    FOR(i, 800) out[i] = isnan(out[i]) ? 1 : out[i];
    print_checksum(out, 800 * 8);
}
