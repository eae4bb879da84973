// Complex numbers, without the checks for NaN that call into libgcc.
// build: gcc -O2 -fcx-fortran-rules
// build: gcc -O3 -fcx-fortran-rules
// expect: accelerated
#include "../work.h"

OPAQUE static void multiply(int n, double _Complex *c, const double _Complex *a, const double _Complex *b) {
    FOR(i, n) FOR(k, n) FOR(j, n) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv) {
    void *c = random_doubles(2 * N * N), *a = random_doubles(2 * N * N), *b = random_doubles(2 * N * N);
    REPEAT(20) multiply(N + 1 - argc, c, a, b);
    print_checksum(c, N * N * 16);
}
