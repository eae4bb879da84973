// An early iteration raises a flag. Later ones wait for their turn, and then save and restore the flags in libm.
// build: gcc -O2
// expect: checked
#include "churn.h"

static double angles[4];

int main(void) {
    REPEAT(20) {
        feclearexcept(FE_ALL_EXCEPT);
        FOR(i, items / 600) {
            unsigned long x = i + round;
            FOR(k, 40) x = churn(x);
            volatile double quotient = 1.0 / (i - 250);
            angles[x % 4] = sin(angles[x / 4 % 4] + 1);
        }
        printf("%x %a\n", fetestexcept(FE_ALL_EXCEPT), angles[0]);
    }
}
