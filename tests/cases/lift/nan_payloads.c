// Of two NaNs the first operand survives, and a fused negation leaves the sign alone. Vector loops, their tails and
// unrolled copies order their operands differently.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// build: gcc -O2 -mavx2 -mfma
// build: clang -O3 -mavx2 -mfma
// expect: accelerated
#include "../work.h"

static void sprinkle(double *x, int count) {
    FOR(k, count) {
        uint64_t bits = (uint64_t)(rand() & 1) << 63 | 0x7ffull << 52 | (uint64_t)(rand() % 4 != 0) << 51 | (1 + rand());
        memcpy(&x[rand() % N * N + (k % 3 ? rand() % N : N - 1)], &bits, 8);
    }
}

OPAQUE static void update(int n, double *restrict c, const double *restrict a, const double *restrict b) {
    FOR(i, n) FOR(k, n) FOR(j, n) c[i * n + j] -= a[i * n + k] * b[k * n + j];
    FOR(i, n) FOR(k, n) FOR(j, n) c[i * n + j] += b[i * n + k] * a[k * n + j];
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N), *c = malloc(N * N * sizeof *c);
    REPEAT(120) {
        // The first kernels are made for data without any.
        if (round >= 30 && round % 10 == 0) sprinkle(a, 40), sprinkle(b, 40);
        memset(c, 0, N * N * sizeof *c);
        feclearexcept(FE_ALL_EXCEPT);
        update(N + 1 - argc, c, a, b);
        if (round % 10 == 5) printf("%x ", fetestexcept(FE_ALL_EXCEPT)), print_checksum(c, N * N * sizeof *c);
    }
}
