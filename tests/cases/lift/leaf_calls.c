// The inner loop is in a function of its own.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// build: gcc -O0
// expect: accelerated
#include "../work.h"

OPAQUE static double dot(int n, const double *x, const double *y) {
    double sum = 0;
    FOR(k, n) sum += x[k] * y[k];
    return sum;
}

int main(int argc, char **argv) {
    int n = 2 * N + argc;
    double *c = random_doubles(n * n), *a = random_doubles(n * n);
    REPEAT(5) FOR(i, n) FOR(j, n) c[i * n + j] -= dot(n, a + i * n, a + j * n);
    print_checksum(c, n * n * 8);
}
