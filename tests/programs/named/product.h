/* A hot nest for the programs whose functions the tests name with --exclude. */
#include <stdio.h>
#include <stdlib.h>

#define N 500

#define PRODUCT(c, a, b)                                                   \
    for (int i = 0; i < n; i++)                                            \
        for (int j = 0; j < n; j++) {                                      \
            double sum = 0;                                                \
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j]; \
            c[i * n + j] = sum;                                            \
        }

static inline double *matrix(void) {
    double *cells = (double *)malloc(N * N * sizeof *cells);
    for (int at = 0; at < N * N; at++) cells[at] = at % 17 / 3.0;
    return cells;
}
