// A ring of rows, each a table with a pointer for every pixel.
// expect: accelerated
// expect: uses gather.i64
#include "../work.h"

enum { WIDTH = 2000, SIDE = 7 };

OPAQUE static void filter(int width, int side, float *out, unsigned long ***rows, const float *weights) {
    FOR(x, width - side) {
        float sum = 0;
        FOR(r, side) FOR(c, side) sum += rows[r][x + c][1] * weights[r * side + c];
        out[x] += sum;
    }
}

int main(int argc, char **argv) {
    unsigned long **ring[SIDE], **rows[SIDE];
    float *out = calloc(WIDTH, sizeof *out), weights[SIDE * SIDE];
    FOR(at, SIDE * SIDE) weights[at] = next_random();
    FOR(r, SIDE) {
        ring[r] = malloc((WIDTH + 50 * r * r) * sizeof *ring[r]);
        FOR(x, WIDTH) ring[r][x] = malloc(16 + rand() % 30), ring[r][x][1] = rand() % 256;
    }
    REPEAT(2500) {
        FOR(r, SIDE) rows[r] = ring[(r + round) % SIDE];
        ring[3][rand() % WIDTH][1] = round % 500 == 499 ? -5ul : round % 100 == 99 ? 5ul << 40 : 5;
        filter(WIDTH + 1 - argc, SIDE + 1 - argc, out, rows, weights);
    }
    print_checksum(out, WIDTH * 4);
}
