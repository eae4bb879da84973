// A load faults, although its value is never used.
// build: gcc -O1 -DNEST=apart
// build: gcc -O1 -DNEST=beyond
// build: gcc -O1 -DNEST=overlapping
// expect: says loads or stores have no effect
#include "../work.h"
#include <setjmp.h>

enum { COUNT = 1 << 17, BYTES = COUNT * 8 };

static sigjmp_buf out;

static void leave(int signal) { siglongjmp(out, 1); }

OPAQUE static void apart(int n, double *y, const volatile long *watched) {
    FOR(i, n) (void)watched[i], y[i] = y[i] / 1.001 + 1;
}

/* These two use only the bytes before the protected page, and the unused load reaches further. */
OPAQUE static void beyond(int n, double *y, const volatile long *watched) {
    FOR(i, n / 2) (void)watched[i + 100], y[i] = y[i] / 1.001 + ((const double *)watched)[i];
}

OPAQUE static void overlapping(int n, double *y, const volatile long *watched) {
    const volatile char *bytes = (const volatile char *)watched;
    FOR(i, n / 2) (void)*(const volatile long *)(bytes + 8 * i + 4), y[i] = y[i] / 1.001 + ((const double *)watched)[i];
}

int main(void) {
    double *y = random_doubles(COUNT);
    long *watched = mmap(0, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, leave);
    REPEAT(3000) {
        if (round == 2999) mprotect(watched + COUNT / 2, 4096, PROT_NONE);
        if (sigsetjmp(out, 1)) puts("caught");
        else NEST(COUNT, y, watched);
    }
    print_checksum(y, BYTES);
}
