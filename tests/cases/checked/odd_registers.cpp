// A register that only a handler reads, one that holds a global variable, and a copy of the stack pointer in a loop.
// build: gcc -O2
// build: gcc -O2 -DGLOBAL_REGISTER
// expect: same
#ifdef GLOBAL_REGISTER
register unsigned long calls asm("r15");
#else
static unsigned long calls;
#endif
#include "churn.h"

OPAQUE static unsigned long risk(long i) {
    unsigned long x = churn(i), words[8], at = 0;
    if (i == items) throw 0;
    calls += x % 3 == 0;
    asm("1: lea %1, %%rax; mov %2, (%%rax, %0, 8); inc %0; cmp $8, %0; jne 1b" : "+&r"(at), "=m"(words) : "r"(x) : "rax", "cc");
    return words[x % 8];
}

int main() {
    static unsigned long results[400000];
    unsigned long latest = 0;
    calls = 0;
    try {
        for (long i = 0;; i++) {
            unsigned long x = risk(i);
            if (i == items - 1) printf("%lu\n", calls);
            latest = results[i] = x;
        }
    } catch (int) {
        printf("%lx\n", latest);
    }
    print_checksum(results, sizeof results);
}
