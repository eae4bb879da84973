// A division that the original skips must raise nothing.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

OPAQUE static void ratios(int n, double *c, const double *a, const double *b) {
    FOR(i, n) FOR(k, n) FOR(j, n) if (b[k * n + j] != 0) c[i * n + j] += a[i * n + k] / b[k * n + j];
}

int main(int argc, char **argv) {
    double *c = random_doubles(N * N), *a = random_doubles(N * N), *b = random_doubles(N * N);
    FOR(at, N * N) if (at % 7 == 0) b[at] = 0;
    REPEAT(12) ratios(N + 1 - argc, c, a, b);
    printf("flags %x\n", fetestexcept(FE_ALL_EXCEPT));
    print_checksum(c, N * N * 8);
}
