// The arrays move, and constants in memory change: one that is data and one that picks a branch.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

double scale = 1.5, offset = 0;

OPAQUE static void scaled(int n, double *c, const double *a, const double *b) {
    FOR(i, n) FOR(j, n) {
        if (offset != 0) c[i * n + j] = offset;
        FOR(k, n) c[i * n + j] += scale * a[i * n + k] * b[k * n + j];
    }
}

int main(int argc, char **argv) {
    FOR(t, 30) {
        double *c = random_doubles(N * N + t), *a = random_doubles(N * N), *b = random_doubles(N * N);
        scale += t / 10, offset = t / 20;
        scaled(N + 1 - argc, c + t, a, b);
        print_checksum(c, N * N * 8);
    }
}
