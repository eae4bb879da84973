/* A second-order recursive blur, forwards and backwards along rows, then along columns. */
#include "common.h"

__attribute__((noinline)) static void blur(int n, float image[n][n], float gain, float first, float second) {
    for (int y = 0; y < n; y++) {
        for (int x = 2; x < n; x++) image[y][x] = gain * image[y][x] + first * image[y][x - 1] + second * image[y][x - 2];
        for (int x = n - 3; x >= 0; x--) image[y][x] = gain * image[y][x] + first * image[y][x + 1] + second * image[y][x + 2];
    }
    for (int x = 0; x < n; x++) {
        float last = 0, earlier = 0;
        for (int y = 0; y < n; y++) {
            image[y][x] = gain * image[y][x] + first * last + second * earlier;
            earlier = last;
            last = image[y][x];
        }
    }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    void *image = random_floats(n * n);
    for (int pass = size_argument(argc, argv, 2); pass > 0; pass--) blur(n, image, 0.75f, 0.375f, -0.125f);
    print_checksum(image, n * n * sizeof(float));
}
