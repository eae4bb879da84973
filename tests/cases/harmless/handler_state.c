// Handlers run often in the middle of one long nest, and each sees a state that the original passes through.
// expect: accelerated
#include "../work.h"

enum { CELLS = 40000 };
static double cells[2][CELLS];
static volatile int broken, seen;

// The original sweeps the first row, then the second, so the cells are in order and at most one step apart.
static void look(int signal) {
    const volatile double *all = cells[0];
    FOR(i, 2 * CELLS - 1) broken |= all[i] < all[i + 1];
    broken |= all[0] - all[2 * CELLS - 1] > 1;
    seen++;
}

OPAQUE static void steps(int count, int n) {
    FOR(t, count) {
        FOR(i, n) cells[0][i] = cells[1][i] + 1;
        FOR(i, n) cells[1][i] = cells[0][i] * cells[0][i] / cells[0][i];
    }
}

int main(int argc, char **argv) {
    signal(SIGALRM, look);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    while (seen < 20) steps(4000, CELLS + 1 - argc);
    printf("broken: %d\n", broken);
}
