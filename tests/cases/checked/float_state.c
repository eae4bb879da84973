// The x87 unit, NaNs, errno, a rounding mode, and exception flags that some iterations clear.
// build: gcc -O2
// build: gcc -O0
// expect: checked
#include "churn.h"

int main(void) {
    double *results = calloc(items, sizeof *results);
    fesetround(FE_UPWARD);
    REPEAT(10) {
        FOR(i, items / 10) {
            unsigned long x = churn(i + round * items);
            results[i] = (double)(sqrtl(x) / 3) + log(x % 2003 ? 2.0 + i : -1.0);
            if (x % 1999 == 0) feclearexcept(FE_ALL_EXCEPT), errno = 0;
        }
        printf("%x %d ", fetestexcept(FE_ALL_EXCEPT), errno), print_checksum(results, items * sizeof *results);
    }
}
