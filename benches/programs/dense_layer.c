/* A product with a bias and a clamp after each sum. */
#include "common.h"

void layer(int n, double *out, const double *in, const double *weights, const double *bias, double top) {
    for (int sample = 0; sample < n; sample++)
        for (int unit = 0; unit < n; unit++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += in[sample * n + k] * weights[k * n + unit];
            sum += bias[unit] - top;
            out[sample * n + unit] = sum < 0 ? 0 : sum > 6 ? 6 : sum;
        }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    double *c = random_doubles(n * n), *a = random_doubles(n * n), *b = random_doubles(n * n);
    layer(n, c, a, b, random_doubles(n), n / 4.0);
    print_checksum(c, n * n * sizeof *c);
}
