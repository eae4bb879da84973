/* Calls a generated nest until it is hot, then checks a few calls from fresh data. See nests.py. */
#include <fenv.h>
#include <time.h>
#include "../../benches/programs/common.h"

enum { WINDOW = PITCH * PITCH, POOL = 4 * WINDOW };

void nest(int n, int pitch, ELEMENT *a, ELEMENT *b, ELEMENT *c, ELEMENT *d, ELEMENT s, ELEMENT *result);

static ELEMENT fresh[POOL], pool[POOL + 1];

static void call(int n, int third) { nest(n, PITCH, pool, pool + WINDOW, pool + third, pool + 3 * WINDOW, 2, pool + POOL); }

static void check(int n, int third, int rounding) {
    memcpy(pool, fresh, sizeof fresh);
    fesetround(rounding);
    feclearexcept(FE_ALL_EXCEPT);
    call(n, third);
    printf("%x ", fetestexcept(FE_ALL_EXCEPT));
    fesetround(FE_TONEAREST);
    for (int at = 0; at <= POOL; at++)
        if (pool[at] != pool[at]) pool[at] = 1;
    print_checksum(pool, sizeof pool);
}

/* The call of rand keeps the loop around the nest from being lifted with it. */
int main(void) {
    for (int at = 0; at < POOL; at++) pool[at] = fresh[at] = (ELEMENT)((ELEMENT)0.5 ? next_random() * 3 - 1 : next_random() * 60 - 20);
    for (int phase = 0; phase < 2; phase++) {
        int n = phase ? LATER_SIZE : SIZE, third = phase ? LATER_OFFSET : 2 * WINDOW;
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / (phase ? 25 : 15);)
            for (int round = 0; round < 4; round++) call(n, third), rand();
        check(n, third, FE_TONEAREST);
        check(n, third, FE_UPWARD);
        for (int less = 1; less < 6 && less < n; less++) check(n - less, third, FE_TONEAREST);
    }
}
