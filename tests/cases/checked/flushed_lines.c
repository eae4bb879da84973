// Each iteration prints a line, and flushes it.
// build: gcc -O2
// expect: checked
#include "churn.h"

int main(void) {
    FOR(i, items / 50) {
        unsigned long x = i;
        FOR(k, 60) x = churn(x);
        printf("%d %lx\n", i, x), fflush(stdout);
    }
}
