/* Calls a generated nest until it is hot, then checks a few calls from fresh data. See nests.py. */
#include <fenv.h>
#include <math.h>
#include <time.h>
#include "../../benches/programs/common.h"

enum { WINDOW = PITCH * PITCH, POOL = 4 * WINDOW };

void nest(int n, int pitch, ELEMENT *a, ELEMENT *b, ELEMENT *c, ELEMENT *d, ELEMENT s, ELEMENT *result);

static ELEMENT fresh[POOL], pool[POOL + 1];

static ELEMENT lean(ELEMENT x, ELEMENT y) { return x * 3 - y; }
static ELEMENT larger(ELEMENT x, ELEMENT y) { return x < y ? y : x; }

static ELEMENT products(int n, const ELEMENT *x, const ELEMENT *y) {
    ELEMENT sum = 0;
    for (int at = 0; at < n; at++) sum += x[at] * y[at];
    return sum;
}

static ELEMENT gaps(int n, const ELEMENT *x, const ELEMENT *y) {
    ELEMENT sum = 0;
    for (int at = 0; at < n / 2; at++) sum += x[at] - y[2 * at];
    return sum;
}

int way, picks[PITCH], ends[PITCH];
ELEMENT *rows[PITCH], (*blend)(ELEMENT, ELEMENT), (*dot)(int, const ELEMENT *, const ELEMENT *);
static unsigned long rare_calls;

/* No kernel can follow it into the C library, and it changes what kernels rely on. */
void rare(int at) {
    rare_calls = rare_calls * 31 + at + (getenv("") != NULL);
    if (rare_calls % 4 == 0) way = (way + 1) % 7, blend = blend == lean ? larger : lean;
    if (rare_calls % 3 == 0) picks[at + 2] = at % 7, rows[at + 1] = pool + 3 * WINDOW + at;
}

/* Tables are evenly spaced for some sizes. The higher the mischief, the more is not as it was when the nest got hot. */
static void arrange(int phase, int mischief) {
    way = (SIZE + phase * LATER_SIZE + (mischief == 3)) % 7, rare_calls = 0;
    blend = mischief == 4 ? larger : lean, dot = phase && LATER_SIZE % 2 ? gaps : products;
    for (int at = 0; at < PITCH; at++) {
        picks[at] = SIZE % 3 == 0 && !phase ? at : at * at % 71;
        rows[at] = pool + 3 * WINDOW + (SIZE % 2 && !phase ? at * PITCH : at * at * at % 149 * PITCH + at % 3);
        ends[at] = SIZE % 4 == 0 && at == 20 ? -1 : at;
    }
    if (mischief == 1) rows[9] = pool + 7 * PITCH, picks[11] = 3, ends[13] = -1;
    for (int at = 17 * PITCH + 5; mischief == 2 && at < POOL; at += 3001) pool[at] = at % 2 || !(ELEMENT)0.5 ? 77 : (ELEMENT)NAN;
}

static void call(int n, int third) { nest(n, PITCH, pool, pool + WINDOW, pool + third, pool + 3 * WINDOW, 2, pool + POOL); }

static void check(int n, int third, int rounding, int phase, int mischief) {
    memcpy(pool, fresh, sizeof fresh);
    arrange(phase, mischief);
    fesetround(rounding);
    feclearexcept(FE_ALL_EXCEPT);
    call(n, third);
    printf("%x %lx ", fetestexcept(FE_ALL_EXCEPT), rare_calls);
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
        memcpy(pool, fresh, sizeof fresh);
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / (phase ? 25 : 15);) {
            arrange(phase, 0);
            for (int round = 0; round < 4; round++) call(n, third), rand();
        }
        check(n, third, FE_UPWARD, phase, 0);
        for (int mischief = 0; mischief < 5; mischief++) check(n, third, FE_TONEAREST, phase, mischief);
        for (int less = 1; less < 6 && less < n; less++) check(n - less, third, FE_TONEAREST, phase, 0);
    }
}
