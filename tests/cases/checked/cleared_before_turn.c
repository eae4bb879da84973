// An iteration may clear the floating-point flags, and then waits for its turn to print.
// expect: checked
#include "churn.h"

static volatile double operands[] = {2, INFINITY};

int main(void) {
    for (int start = 0; start < items; start += 6000) {
        for (volatile int i = 0; i < 500; i++) {
            unsigned long x = start + i;
            FOR(k, 12) x = churn(x);
            volatile double outcome = operands[i % 50 == 20] * 0;
            if (i % 50 == 35) feclearexcept(FE_ALL_EXCEPT);
            printf("%lu ", x % 10);
        }
        printf("%d\n", fetestexcept(FE_INVALID));
    }
}
