// A producer tells a consumer what is ready, with stores that on x86 are ordinary moves.
// build: gcc -O2 -pthread
// expect: accelerated
#include "../work.h"
#include <stdatomic.h>

enum { COUNT = 1 << 17, ROUNDS = 150 };

// Enough work for each loop to be sampled as hot.
#define SLOW(v) ((v) / 3 / 5 / 7 / 9 / 11 / 13 / 15 / 17 / 19 / 21 / 23 / 25 + 2)

static double *x, *y;
static atomic_int ready[COUNT], done, stop;

__attribute__((noipa)) static void with_count(int n, double *y, const double *x, int before) {
    FOR(i, n) {
        atomic_store_explicit(&done, before + i, memory_order_release);
        y[before + i] = SLOW(x[i]);
    }
}

__attribute__((noipa)) static void with_flags(int n, double *y, const double *x, int round) {
    FOR(i, n) {
        y[i] = SLOW(x[i]);
        atomic_store_explicit(&ready[i], round, memory_order_release);
    }
}

static void *consume(void *unused) {
    long early = 0;
    for (unsigned k = 0; !stop; k++) {
        int count = atomic_load_explicit(&done, memory_order_acquire), i = k * 7919 % COUNT;
        early += count > 0 && y[count - 1] == 0;
        int round = atomic_load_explicit(&ready[i], memory_order_acquire);
        early += round > 0 && y[(ROUNDS + round) * COUNT / 2 + i] == 0;
    }
    printf("%ld cells were announced early\n", early);
    return 0;
}

int main(void) {
    x = random_doubles(COUNT), y = calloc((ROUNDS + 2) * COUNT, sizeof *y);
    pthread_t thread;
    pthread_create(&thread, 0, consume, 0);
    FOR(round, ROUNDS) with_count(COUNT / 2, y, x, round * COUNT / 2);
    FOR(round, ROUNDS) with_flags(COUNT / 2, y + (ROUNDS + round + 1) * COUNT / 2, x, round + 1);
    stop = 1;
    pthread_join(thread, 0);
    print_checksum(y, COUNT * sizeof *y);
}
