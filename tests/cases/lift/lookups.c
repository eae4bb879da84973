// A score matrix is looked up by two sequences, and later by others that reach further into it.
// build: gcc -O2
// build: clang -O2
// expect: accelerated
// expect: uses gather.i32
#include "../work.h"

OPAQUE static void windows(int n, int *restrict out, const unsigned char *a, const unsigned char *b, int score[][32]) {
    FOR(i, n) FOR(j, n) FOR(k, 16) out[i * n + j] += score[a[i + k]][b[j + k]];
}

int main(int argc, char **argv) {
    unsigned char *a = malloc(2 * N), *b = malloc(2 * N);
    int *score = random_ints(32 * 32, 100), *out = calloc(N * N, sizeof *out);
    REPEAT(400) {
        FOR(at, 2 * N) a[at] = rand() % (round < 300 ? 4 : 32), b[at] = rand() % 32;
        windows(N + 1 - argc, out, a, b, (int(*)[32])score);
    }
    print_checksum(out, N * N * 4);
}
