/* Bootstraps the Theil-Sen line, whose slope is the median of the slopes between all pairs of points.
   Shows: one random generator through all iterations, a line printed by each, malloc in each, qsort. */
#include "common.h"

static int compare(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median_slope(const double *x, const double *y, const int *chosen, int n) {
    double *slopes = malloc(n * (n - 1) / 2 * sizeof *slopes);
    int count = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) {
            int a = chosen[i], b = chosen[j];
            if (x[a] != x[b]) slopes[count++] = (y[a] - y[b]) / (x[a] - x[b]);
        }
    qsort(slopes, count, sizeof *slopes, compare);
    double median = slopes[count / 2];
    free(slopes);
    return median;
}

int main(int argc, char **argv) {
    int resamples = scaled(argc, argv, 6000), n = opaque(100);
    double *x = random_doubles(n), *y = random_doubles(n), *slopes = malloc(resamples * sizeof *slopes);
    for (int i = 0; i < n; i++) y[i] += 2 * x[i];
#pragma omp parallel for schedule(dynamic)
    for (int resample = 0; resample < resamples; resample++) {
        int *chosen;
#pragma omp critical
        chosen = random_ints(n, n);
        slopes[resample] = median_slope(x, y, chosen, n);
        printf("resample %d: slope %.6f\n", resample, slopes[resample]);
        free(chosen);
    }
    print_checksum(slopes, resamples * sizeof *slopes);
}
