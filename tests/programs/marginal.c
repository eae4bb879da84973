/* A nest that is vectorised already, and whose calls are over sooner than a launch can start. It says on standard
   error in how many percent of its rounds it found its own code changed. */
#include "../cases/work.h"

enum { ROWS = 50, WIDTH = 512, CALLS = 400, CODE_BYTES = 512 };

OPAQUE __attribute__((aligned(CODE_BYTES)))
static void blend(int rows, float *restrict to, const float *restrict from) {
    FOR(i, rows) FOR(j, WIDTH) to[i * WIDTH + j] = to[i * WIDTH + j] * .5f + from[j];
}

int main(int argc, char **argv) {
    static unsigned char code[CODE_BYTES];
    float *to = random_floats(ROWS * WIDTH), *from = random_floats(WIDTH);
    volatile int rows = ROWS;
    int patched = 0, rounds = atoi(argv[1]);
    memcpy(code, (void *)blend, CODE_BYTES);
    FOR(turn, rounds) {
        // The fence keeps the loop around the call from becoming the kernel.
        REPEAT(CALLS) blend(rows, to, from), __sync_synchronize();
        patched += memcmp(code, (void *)blend, CODE_BYTES) != 0;
    }
    print_checksum(to, ROWS * WIDTH * sizeof *to);
    fprintf(stderr, "%d\n", 100 * patched / rounds);
}
