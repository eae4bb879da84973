/* Hot nests in an inlined function, around a call, and in a plain function. One function is never hot. */
#include "product.h"

static inline __attribute__((always_inline)) void inlined(int n, double *c, const double *a, const double *b) {
    PRODUCT(c, a, b)
}

__attribute__((noipa)) void host(int n, double *c, const double *a, const double *b) { inlined(n, c, a, b); }

__attribute__((noipa)) double dot(int n, const double *row, const double *column) {
    double sum = 0;
    for (int k = 0; k < n; k++) sum += row[k] * column[k * n];
    return sum;
}

__attribute__((noipa)) void calls_dot(int n, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) c[i * n + j] = dot(n, a + i * n, b + j);
}

__attribute__((noipa)) void cold(double value) { printf("%a\n", value); }

int main(int argc, char **argv) {
    double *a = matrix(), *b = matrix(), *c = matrix();
    for (int round = 0; round < 3 && argc > 1; round++) (*argv[1] == 'h' ? host : calls_dot)(N, c, a, b);
    cold(c[N * N / 2]);
}
