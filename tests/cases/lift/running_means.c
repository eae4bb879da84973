// Means and moments that feed each other, under a mask that is all ones at first.
// build: gcc -O2
// build: clang -O2
// expect: accelerated
// expect: uses lockstep
#include "../work.h"

OPAQUE static void moments(int n, double *restrict out, const double *a, const char *mask) {
    FOR(i, n) FOR(j, n) {
        double left = 0, right = 0, both = 0;
        long seen = 0;
        FOR(k, n) if (mask[i * n + k] && mask[j * n + k]) {
            double dx = a[i * n + k] - left, dy = a[j * n + k] - right, weight = 1.0 / ++seen;
            left += weight * dx, right += weight * dy, both += (a[i * n + k] - left) * dy;
        }
        out[i * n + j] += both;
    }
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *out = calloc(N * N, sizeof *out);
    char *mask = memset(malloc(N * N), 1, N * N);
    REPEAT(16) moments(N + 1 - argc, out, a, mask), mask[rand() % (N * N)] = round < 10;
    print_checksum(out, N * N * 8);
}
