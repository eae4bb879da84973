// A load whose value is unused faults, and its bytes are ones that the loop uses anyway.
// build: gcc -O1 -DNEST=same_cell
// build: gcc -O1 -DNEST=upper_half
// expect: accelerated
#include "../work.h"
#include <setjmp.h>

enum { COUNT = 1 << 17, BYTES = COUNT * 8 };

static sigjmp_buf out;

static void leave(int signal) { siglongjmp(out, 1); }

OPAQUE static void same_cell(int n, double *y, const double *x) {
    FOR(i, n) (void)((const volatile long *)x)[i], y[i] = y[i] / 1.001 + x[i];
}

OPAQUE static void upper_half(int n, double *y, const double *x) {
    FOR(i, n) (void)((const volatile int *)x)[2 * i + 1], y[i] = y[i] / 1.001 + x[i];
}

int main(void) {
    double *y = random_doubles(COUNT), *x = mmap(0, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, leave);
    REPEAT(2500) {
        if (round == 2499) mprotect(x + COUNT / 2, 4096, PROT_NONE);
        if (sigsetjmp(out, 1)) puts("caught");
        else NEST(COUNT, y, x);
    }
    print_checksum(y, BYTES);
}
