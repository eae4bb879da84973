// The loops worth taking are in the caller of a function that is picked by a pointer, and later changes.
// build: gcc -O2
// build: gcc -O2 -fstack-protector-all
// build: clang -O2
// expect: accelerated
// expect: uses Follow(
#include "../work.h"

typedef double Metric(int n, const double *a, const double *b);

OPAQUE static double squares(int n, const double *a, const double *b) {
    double sum = 0;
    FOR(k, n) sum += (a[k] - b[k]) * (a[k] - b[k]);
    return sum;
}

OPAQUE static double products(int n, const double *a, const double *b) {
    double sum = 0;
    FOR(k, n) sum += a[k] * b[k];
    return sum;
}

OPAQUE static void pairs(int n, Metric *metric, double *out, const double *a) {
    FOR(i, n) FOR(j, n) out[i * n + j] += metric(n, a + i * n, a + j * n);
}

int main(int argc, char **argv) {
    Metric *volatile metric = squares;
    double *a = random_doubles(N * N), *out = calloc(N * N, sizeof *out);
    REPEAT(60) pairs(N + 1 - argc, metric, out, a), metric = round % 20 < 18 ? squares : products, rand();
    print_checksum(out, N * N * 8);
}
