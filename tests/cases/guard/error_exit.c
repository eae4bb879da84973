// A check of an index ends the nest early. What lies past that point must not be read or written.
// expect: accelerated
// expect: uses escape(
#include "../work.h"

OPAQUE static int gathered(int n, double *restrict out, const long *picks, const double *a) {
    FOR(i, n) {
        if (picks[i] < 0) return i;
        FOR(k, n) FOR(j, n) out[i * n + j] += a[picks[i] * n + k] * a[k * n + j];
    }
    return -1;
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *out = calloc(N * N, sizeof *out);
    long picks[N];
    REPEAT(50) {
        FOR(i, N) picks[i] = round % 10 < 9 || i < 150 ? rand() % N : i == 150 ? -1 : 1L << 40;
        printf("%d ", gathered(N + 1 - argc, out, picks, a));
    }
    print_checksum(out, N * N * 8);
}
