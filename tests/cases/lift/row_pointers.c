// Rows that are reached through a table of pointers.
// build: gcc -O0
// build: gcc -O1
// build: gcc -O2
// build: gcc -O3
// build: gcc -O3 -mavx2 -mfma
// build: clang -O0
// build: clang -O2
// build: clang -O3 -mavx2 -mfma
// expect: accelerated
#include "../work.h"

static double **matrix(void) {
    double **rows = malloc(N * sizeof *rows);
    FOR(i, N) rows[i] = random_doubles(N);
    return rows;
}

OPAQUE static void multiply(int n, double **c, double **a, double **b) {
    FOR(i, n) FOR(k, n) FOR(j, n) c[i][j] += a[i][k] * b[k][j];
}

int main(int argc, char **argv) {
    double **c = matrix(), **a = matrix(), **b = matrix();
    REPEAT(240) multiply(N + 1 - argc, c, a, b);
    FOR(i, N) print_checksum(c[i], N * 8);
}
