// Sizes that change with every call, within one pitch and then with the pitch.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

OPAQUE static void block(int rows, int columns, int depth, long pitch, double *c, const double *a, const double *b) {
    FOR(i, rows) FOR(k, depth) FOR(j, columns) c[i * pitch + j] += a[i * pitch + k] * b[k * pitch + j];
}

int main(int argc, char **argv) {
    double *c = random_doubles(N * N), *a = random_doubles(N * N), *b = random_doubles(N * N);
    // Each size comes again, since a kernel may suit few but those that it was made from.
    FOR(pass, 3) {
        srand48(1);
        FOR(t, 600) block(lrand48() % N, lrand48() % N, 1 + lrand48() % (N - 1), N + 1 - argc, c, a, b);
    }
    FOR(n, 60) block(n, n, n, n, c, a, b);
    print_checksum(c, N * N * 8);
}
