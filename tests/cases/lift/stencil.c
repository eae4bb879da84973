// A stencil in time whose rows end in a vector tail.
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

OPAQUE static void smooth(int steps, int n, float *u, float *v) {
    FOR(t, steps) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) v[i * n + j] = 0.25f * (u[i * n + j - 1] + u[i * n + j + 1] + u[(i - 1) * n + j] + u[(i + 1) * n + j]);
        for (int i = n - 2; i > 0; i--)
            for (int j = 1; j < n - 1; j++) u[i * n + j] = fabsf(v[i * n + j] - 0.01f);
    }
}

int main(int argc, char **argv) {
    float *u = random_floats(N * N);
    smooth(8000 * argc, N + 1 - argc, u, random_floats(N * N));
    print_checksum(u, N * N * sizeof *u);
}
