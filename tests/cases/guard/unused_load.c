// A load faults, although its value is never used.
// build: gcc -O1
// expect: says loads or stores have no effect
#include "../work.h"
#include <setjmp.h>

enum { COUNT = 1 << 17, BYTES = COUNT * 8 };

static sigjmp_buf out;

static void leave(int signal) { siglongjmp(out, 1); }

OPAQUE static void thirds(int n, double *y, const volatile long *watched) {
    FOR(i, n) (void)watched[i], y[i] = y[i] / 1.001 + 1;
}

int main(void) {
    double *y = random_doubles(COUNT);
    long *watched = mmap(0, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, leave);
    REPEAT(900) {
        if (round == 899) mprotect(watched + COUNT / 2, 4096, PROT_NONE);
        if (sigsetjmp(out, 1)) puts("caught");
        else thirds(COUNT, y, watched);
    }
    print_checksum(y, BYTES);
}
