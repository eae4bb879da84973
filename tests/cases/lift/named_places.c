// The report has the line of a loop, and says that it is already vectorised.
// build: gcc -O3 -mavx2 -g
// expect: source named_places.c:
// expect: hint already vectorised
#include "../work.h"

OPAQUE static void rows(int n, double *restrict c, const double *a, const double *b) {
    FOR(i, n) FOR(k, n) FOR(j, n) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    REPEAT(100) rows(N + 1 - argc, c, a, a), rand();
    print_checksum(c, N * N * 8);
}
