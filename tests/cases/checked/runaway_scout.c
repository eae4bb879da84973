// A generator that runs ahead waits for a gate, which now and then only the iteration before has opened. The original never
// waits, but the scout does not see that store, and must be stopped on whichever thread it is.
// build: gcc -O2
// expect: same
#include "churn.h"

enum { COUNT = 40000, SHUT_ONE_IN = 12000 };

static unsigned long results[COUNT];
static volatile unsigned char is_open[COUNT + 1];

__attribute__((noipa)) static unsigned long draw_all(unsigned long state, const char *opens) {
    FOR(i, COUNT) {
        do state = state * 6364136223846793005 + 1;
        while (!is_open[i]);
        results[i] = churn(churn(churn(churn(state))));
        is_open[opens[i] && results[i] ? i + 1 : COUNT] = 1;
    }
    return state;
}

int main(void) {
    static char opens[COUNT];
    unsigned long state = 1;
    FOR(round, 4) {
        FOR(i, COUNT) is_open[i] = 1;
        for (int i = SHUT_ONE_IN; round > 2 && i < COUNT; i += SHUT_ONE_IN) opens[i - 1] = 1, is_open[i] = 0;
        state = draw_all(state, opens);
    }
    print_checksum(results, sizeof results);
}
