/* Each step gathers one large array into another, and has a rare exit. Then it tells its peak memory. */
#include "../cases/work.h"

OPAQUE static void advance(int steps, int count, double *from, double *to, const int *places) {
    FOR(step, steps) {
        FOR(i, count) {
            if (places[i] >= count) break;
            to[i] = from[places[i]] + step;
        }
        double *written = to;
        to = from, from = written;
    }
}

int main(void) {
    static volatile int count = 12000000, steps = 30;
    double *first = calloc(count, sizeof *first), *second = calloc(count, sizeof *second);
    int *places = malloc(count * sizeof *places);
    FOR(i, count) places[i] = i ^ (i >> 3 & 7);
    advance(steps, count, first, second, places);
    print_checksum(first, 100000);
    return system("grep VmHWM /proc/$PPID/status >&2");
}
