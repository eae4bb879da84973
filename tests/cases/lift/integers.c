// Integers of several widths that wrap around.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

OPAQUE static void scramble(int n, uint32_t *out, const int16_t *a, const uint8_t *b) {
    FOR(i, n) FOR(j, n) FOR(k, n) out[i * n + j] = out[i * n + j] * 31 + (a[i * n + k] ^ b[k * n + j] << 9);
}

int main(int argc, char **argv) {
    void *out = random_doubles(N * N), *a = random_doubles(N * N), *b = random_doubles(N * N);
    REPEAT(20) scramble(N + 1 - argc, out, a, b);
    print_checksum(out, N * N * 4);
}
