// Scratch registers that one path sets hold anything after another path's call, which is no difference.
// build: gcc -O1
// expect: accelerated
#include "../work.h"

static void nothing(void) {}
/* An unknown function may read any register that holds an argument. */
static void (*volatile afterwards)(void) = nothing;

OPAQUE static void roots(int n, float *y, float *z, const float *x, float s) {
    FOR(i, n) FOR(j, n) {
        if (x[i * n + j] > z[i * n + j]) y[i * n + j] = (x[i * n + j] + s) * (s * y[i * n + j]) + z[i * n + j] / (y[i * n + j] * s + 3);
        z[i * n + j] = sqrtf(x[i * n + j]);
    }
    afterwards();
}

int main(int argc, char **argv) {
    float *x = calloc(N * N, 4), *y = calloc(N * N, 4), *z = calloc(N * N, 4);
    FOR(i, N * N) x[i] = i % N == N - 1 ? -1 : i % 7 * 0.4f;
    REPEAT(1000) roots(N + 1 - argc, y, z, x, argc + 0.5f);
    print_checksum(y, N * N * 4);
    print_checksum(z, N * N * 4);
}
