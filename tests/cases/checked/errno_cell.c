// `errno` is reached through a pointer that the loop does not change, and the agent saves and restores it too.
// build: gcc -O2
// build: clang -O2
// expect: checked
#include "churn.h"

OPAQUE static void set_seldom(unsigned long *results, int count) {
    FOR(i, count) if ((results[i] = churn(results[i] + i)) % 3000 == 0) errno = i;
}

OPAQUE static void count_up(unsigned long *results, int count, volatile int *error) {
    FOR(i, count) results[i] = churn(results[i]) + ++*error;
}

OPAQUE static void ask_libm(unsigned long *results, int count) {
    FOR(i, count) {
        unsigned long x = churn(results[i]);
        errno = 0;
        volatile double logarithm = log(x % 3000);
        results[i] = x + errno;
    }
}

int main(void) {
    int count = items / 16;
    unsigned long *results = calloc(count, sizeof *results);
    FOR(round, 24) {
        errno = round;
        if (round < 8) set_seldom(results, count);
        else if (round < 16) count_up(results, count, &errno);
        else ask_libm(results, count);
        printf("%d ", errno);
        print_checksum(results, count * sizeof *results);
    }
}
