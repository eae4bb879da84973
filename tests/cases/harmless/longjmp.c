// A handler sees a state that the original passes through, and leaves the nest for good.
// expect: accelerated
#include "../work.h"

#include <setjmp.h>

static sigjmp_buf out;
static void leave(int signal) { siglongjmp(out, signal); }

OPAQUE static void count_up(long steps, int n, double *cells) {
    for (long step = 0; step < steps; step++) FOR(i, n) cells[i] += 1;
}

int main(int argc, char **argv) {
    int n = 30000 + argc;
    double *cells = calloc(n, 8);
    signal(SIGVTALRM, leave);
    FOR(t, 2) {
        memset(cells, 0, n * 8);
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 300000}}, NULL);
        if (!sigsetjmp(out, 1)) count_up(1L << 33, n, cells);
        int ordered = cells[0] - cells[n - 1] <= 1;
        FOR(i, n - 1) ordered &= cells[i] >= cells[i + 1];
        printf("%d\n", ordered);
    }
}
