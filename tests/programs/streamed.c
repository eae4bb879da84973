/* Loops that suit an FPGA. Arguments: the side of the images, and how often to run each loop. */
#include "common.h"

__attribute__((noinline)) void blur(int n, unsigned char out[restrict n][n], unsigned char in[restrict n][n]) {
    for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
            out[y][x] = (in[y - 1][x] + in[y][x - 1] + 4 * in[y][x] + in[y][x + 1] + in[y + 1][x] + 4) >> 3;
}

__attribute__((noinline)) void smooth(long count, double rate, double *restrict out, const double *restrict in) {
    for (long at = 1; at < count; at++) out[at] = out[at - 1] + in[at] * rate;
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    double *samples = random_doubles(n * n), *sums = random_doubles(n * n);
    unsigned char *image = (unsigned char *)random_doubles(n * n), *blurred = calloc(n, n);
    for (volatile size_t left = size_argument(argc, argv, 2); left > 0; left--) {
        /* Its effects keep the calls apart. */
        image[rand() % n]++;
        if (argv[3][0] == 'b') blur(n, (void *)blurred, (void *)image);
        else smooth(n * n, 0.3, sums, samples);
    }
    print_checksum(blurred, n * n);
    print_checksum(sums, n * n * sizeof *sums);
}
