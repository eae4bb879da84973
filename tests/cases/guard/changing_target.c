// The function that a nest calls stores another in the pointer, in mid-nest.
// expect: same
#include "../work.h"

static double (*step)(double *row, int n, double x);

OPAQUE static double halve(double *row, int n, double x) {
    FOR(j, n) row[j] = row[j] * 0.5 + x;
    return x;
}

OPAQUE static double add(double *row, int n, double x) {
    FOR(j, n) row[j] += x * x;
    if (row[0] > 2000) step = halve;
    return x;
}

OPAQUE static void sweep(int n, double *c, const double *a) {
    FOR(i, n) FOR(k, n) step(c + i * n, n, a[i * n + k]);
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    step = add;
    REPEAT(60) sweep(N + 1 - argc, c, a), rand();
    print_checksum(c, N * N * 8);
}
