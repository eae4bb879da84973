/* Prints the nanoseconds that one call of a short loop takes, from a caller that cannot be lifted. */
#include <time.h>
#include "common.h"

enum { MOST = 4096, BATCHES = 301 };

__attribute__((noipa)) static void blend(long n, float scale, float *restrict y, const float *restrict x) {
    for (long i = 0; i < n; i++) y[i] = y[i] * 0.5f + scale * x[i];
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    static _Alignas(64) float x[MOST + 256], y[MOST];
    double times[BATCHES];
    long n = atol(argv[1]), calls = 10000000 / n;
    for (int i = 0; i < MOST; i++) x[i] = next_random();
    for (int batch = 0; batch < BATCHES; batch++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        /* `cld` does nothing here, but no lifter takes it. */
        for (long call = 0; call < calls; call++) blend(n, call & 7, y, x), ({ __asm__ volatile("cld"); });
        clock_gettime(CLOCK_MONOTONIC, &end);
        times[batch] = ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / calls;
    }
    qsort(times, BATCHES, sizeof *times, by_value);
    printf("%.1f\n", times[BATCHES / 2]);
}
