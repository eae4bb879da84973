// A callee wraps a counter. An iteration that began with the unwrapped value would never end.
// build: gcc -O2
// expect: checked
#include "churn.h"

static unsigned long left = 3000;

__attribute__((noipa)) static unsigned long count_down(void) {
    if (--left == 0) left = 3000;
    return left;
}

int main(void) {
    unsigned long sum = 0;
    FOR(i, 2 * items) {
        unsigned long x = churn(i);
        for (unsigned long turn = count_down() / 1000; turn; turn--) x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u;
        sum += x;
    }
    printf("%lx\n", sum);
}
