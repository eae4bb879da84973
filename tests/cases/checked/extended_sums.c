// Sums in `long double` that stay on the x87 stack: a plain one, a compensated one, and one of truncated terms.
// build: gcc -O2
// build: gcc -O2 -mtune=znver3
// build: gcc -O0
// expect: checked
#include "churn.h"

int main(void) {
    long double plain = 0, compensated = 0, error = 0, truncated = 0.1L;
    FOR(i, 2 * items) {
        unsigned long x = churn(i);
        long double term = x / 3.0L, rest = term - error, next = compensated + rest;
        plain += term;
        error = next - compensated - rest, compensated = next;
        if (x % 3) truncated = truncated / 1.001L + (int)(term / 1e12L);
    }
    printf("%La %La %La %La\n", plain, compensated, error, truncated);
}
