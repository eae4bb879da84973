// `vzeroupper` does not read the registers that a call in the nest has overwritten, so the whole nest gets a kernel.
// build: gcc -O3 -mavx2 -mfma
// expect: uses for j in
#include "../work.h"

int main(void) {
    volatile int size = 50000;
    int length = size, steps = size / 10;
    int *bonus = random_ints(steps, 1000), *before = calloc(length, sizeof(int)), *after = calloc(length, sizeof(int));
    FOR(step, steps) {
        for (int at = 3; at < length; at++) after[at] = (before[at] + before[at - 3] + bonus[step]) >> 1;
        memcpy(before, after, length * sizeof(int));
    }
    print_checksum(before, length * sizeof(int));
}
