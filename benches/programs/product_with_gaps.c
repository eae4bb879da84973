/* A matrix product whose inputs have gaps: NaNs of two payloads, for "not measured" and "out of range". */
#include "common.h"

static const uint64_t NOT_MEASURED = 0x7ff8000000000001, OUT_OF_RANGE = 0xfff8000000beef00;

void multiply(int n, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

/* About a fifth of the rows and of the columns get one. */
static double *with_gaps(size_t n) {
    double *matrix = random_doubles(n * n);
    for (size_t gap = 0; gap < n / 4; gap++) {
        size_t at = next_random() * (n * n);
        memcpy(matrix + at, gap % 2 ? &NOT_MEASURED : &OUT_OF_RANGE, sizeof *matrix);
    }
    return matrix;
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    double *c = random_doubles(n * n);
    for (int pairs = size_argument(argc, argv, 2); pairs > 0; pairs--) {
        double *a = with_gaps(n), *b = with_gaps(n);
        multiply(n, c, a, b);
        size_t not_measured = 0, out_of_range = 0;
        for (size_t at = 0; at < n * n; at++) {
            not_measured += !memcmp(c + at, &NOT_MEASURED, sizeof *c);
            out_of_range += !memcmp(c + at, &OUT_OF_RANGE, sizeof *c);
        }
        printf("%zu not measured, %zu out of range\n", not_measured, out_of_range);
        print_checksum(c, n * n * sizeof *c);
        free(a);
        free(b);
    }
}
