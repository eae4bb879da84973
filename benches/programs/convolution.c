/* A dense convolution of an image, with the filter's size given at run time. */
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1), taps = size_argument(argc, argv, 2), m = n - taps + 1;
    float *in = random_floats((size_t)n * n), *filter = random_floats(taps * taps), *out = malloc(sizeof *out * m * m);
    for (int y = 0; y < m; y++)
        for (int x = 0; x < m; x++) {
            float sum = 0;
            for (int dy = 0; dy < taps; dy++)
                for (int dx = 0; dx < taps; dx++) sum += in[(y + dy) * n + x + dx] * filter[dy * taps + dx];
            out[y * m + x] = sum;
        }
    print_checksum(out, sizeof *out * m * m);
}
