// The inner loop is the reference BLAS's, reached through the linkage table.
// build: gcc -O2 -Wl,--no-as-needed -Wl,-rpath,/usr/lib/x86_64-linux-gnu/blas -l:libblas.so.3
// expect: accelerated
// expect: hint tuned
// expect: uses daxpy_
#include "../work.h"

void daxpy_(const int *n, const double *scale, const double *x, const int *across, double *y, const int *along);

OPAQUE static void multiply(int n, double *c, const double *a, const double *b) {
    static const int one = 1;
    FOR(j, n) FOR(k, n) daxpy_(&n, b + j * n + k, a + k * n, &one, c + j * n, &one);
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    REPEAT(60) multiply(N + 1 - argc, c, a, b), rand();
    print_checksum(c, N * N * 8);
}
