// A jump table in the innermost loop goes one way for a whole call, and another way in later calls.
// build: gcc -O1
// build: gcc -O2 -no-pie -fno-pie
// build: clang -O2
// expect: accelerated
// expect: uses Follow(
#include "../work.h"

OPAQUE static void combine(int n, const int *way, double *c, const double *a) {
    FOR(i, n) FOR(k, n) FOR(j, n) {
        double x = a[i * n + k], y = a[k * n + j], *cell = c + i * n + j;
        switch (*(volatile int *)way) {
            case 0: *cell += x * y; break;
            case 1: *cell -= x + y; break;
            case 2: *cell += x / (y + 2); break;
            case 3: *cell = *cell * 0.5 + x; break;
            case 4: *cell = y - *cell; break;
            case 5: *cell += x * x - y; break;
        }
    }
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    for (int round = 0, way = 1; round < 24; way = ++round / 10 * 2 + 1) combine(N + 1 - argc, &way, c, a), rand();
    print_checksum(c, N * N * 8);
}
