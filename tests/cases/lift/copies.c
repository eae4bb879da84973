// memset and memcpy within a nest.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

OPAQUE static void mix(int n, float *rows, const float *weights, float *line) {
    FOR(i, n) {
        memset(line, 0, n * sizeof *line);
        FOR(k, n) FOR(j, n) line[j] += rows[i * n + k] * weights[k * n + j] / 100;
        memcpy(rows + i * n, line, n * sizeof *line);
    }
}

int main(int argc, char **argv) {
    float *rows = random_floats(N * N), *weights = random_floats(N * N), *line = random_floats(N);
    REPEAT(40) mix(N + 1 - argc, rows, weights, line);
    print_checksum(rows, N * N * 4);
    print_checksum(line, N * 4);
}
