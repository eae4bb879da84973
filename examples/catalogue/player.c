/* A program that calls the library. */
#include <stdio.h>

void compress(int count, float gain, const float *samples, float *compressed);

enum { COUNT = 500000 };
static float samples[COUNT], compressed[COUNT];

int main(void) {
    double sum = 0;
    for (int at = 0; at < COUNT; at++) samples[at] = at % 1000 / 500.0f - 1;
    for (int block = 0; block < 400; block++) {
        compress(COUNT - block, 1 + block / 10.0f, samples, compressed);
        sum += compressed[997 * block];
    }
    printf("%.17g\n", sum);
}
