/* Removes speckle from an image with a median filter, whose window shrinks at the edges.
   Shows: nested counters that wrap, scratch on the stack, memcpy and qsort. */
#include "common.h"

enum { RADIUS = 3 };

static int compare(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

static float median_around(const float *image, int width, int height, int x, int y) {
    float window[(2 * RADIUS + 1) * (2 * RADIUS + 1)];
    int left = x > RADIUS ? x - RADIUS : 0, right = x + RADIUS < width ? x + RADIUS : width - 1;
    int count = 0;
    for (int row = y - RADIUS; row <= y + RADIUS; row++) {
        if (row < 0 || row >= height) continue;
        memcpy(window + count, image + row * width + left, (right - left + 1) * sizeof *window);
        count += right - left + 1;
    }
    qsort(window, count, sizeof *window, compare);
    return window[count / 2];
}

int main(int argc, char **argv) {
    int height = scaled(argc, argv, 1050), width = opaque(1200), pixels = width * height;
    float *image = random_floats(pixels), *smooth = malloc(pixels * sizeof *smooth);
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic)
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) smooth[y * width + x] = median_around(image, width, height, x, y);
#else
    for (int pixel = 0, x = 0, y = 0; pixel < pixels; pixel++) {
        smooth[pixel] = median_around(image, width, height, x, y);
        if (++x == width) {
            x = 0;
            y++;
        }
    }
#endif
    print_checksum(smooth, pixels * sizeof *smooth);
}
