// An access faults in an iteration in which it has no effect, although it has one in others.
// build: gcc -O1 -DNEST=last_load
// build: gcc -O1 -DNEST=last_gather
// build: gcc -O1 -DNEST=late_use
// build: gcc -O0 -DNEST=late_change
// expect: says loads or stores have no effect
#include "../work.h"
#include <setjmp.h>

enum { ROWS = 64, COLUMNS = 2048, BYTES = ROWS * COLUMNS * 8 };

static sigjmp_buf out;
static int order[COLUMNS];

static void leave(int signal) { siglongjmp(out, 1); }

OPAQUE static void last_load(int rows, int columns, double *y, volatile double *watched) {
    FOR(i, rows) {
        double last = 0;
        FOR(j, columns) last = watched[j], y[i * columns + j] = y[i * columns + j] / 1.001 + 1;
        y[i * columns] += last;
    }
}

OPAQUE static void last_gather(int rows, int columns, double *y, volatile double *watched) {
    FOR(i, rows) {
        double last = 0;
        FOR(j, columns) last = watched[order[j]], y[i * columns + j] = y[i * columns + j] / 1.001 + 1;
        y[i * columns] += last;
    }
}

OPAQUE static void late_use(int rows, int columns, double *y, volatile double *watched) {
    FOR(i, rows) FOR(j, columns) {
        double seen = watched[j];
        y[i * columns + j] = y[i * columns + j] / 1.001 + (j < 1500 ? 1 : seen);
    }
}

OPAQUE static void late_change(int rows, int columns, double *y, volatile double *watched) {
    FOR(i, rows) FOR(j, columns) {
        double kept = watched[j], fresh = y[i * columns + j] = y[i * columns + j] / 1.001 + 1;
        watched[j] = j < 1500 ? kept : fresh;
    }
}

int main(void) {
    double *y = random_doubles(ROWS * COLUMNS);
    double *watched = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FOR(j, COLUMNS) order[j] = j ^ (j >> 2 & 5);
    signal(SIGSEGV, leave);
    REPEAT(900) {
        if (round == 899) mprotect(watched + 512, 4096, PROT_NONE);
        if (sigsetjmp(out, 1)) puts("caught");
        else NEST(ROWS, COLUMNS, y, watched);
    }
    print_checksum(y, BYTES);
}
