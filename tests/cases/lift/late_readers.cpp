// Values that a loop sometimes sets, and that no straight path after it reads.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// build: gcc -O2 -fno-omit-frame-pointer
// expect: accelerated
#include "../work.h"
#include <initializer_list>
#include <setjmp.h>

enum { COUNT = 120000 };
#define HOT(when_large)                              \
    FOR(i, n) {                                      \
        y[i] = y[i] / 3 + x[i] / 7 + x[i] / (i + 1); \
        if (x[i] > 2) when_large;                    \
    }

static jmp_buf again;
static volatile int three = 3;
OPAQUE static void fail() { if (three) throw 1; }
OPAQUE static void jump() { if (three) longjmp(again, 1); }
OPAQUE __attribute__((cold)) static void complain(long value) { printf("cold %ld\n", value); }

struct Reporter {
    int where = -1;
    ~Reporter() { printf("destructor %d\n", where); }
};

OPAQUE static void caught(int n, double *y, const double *x) {
    int last = -1;
    HOT(last = i)
    try { fail(); } catch (int) { printf("catch %d\n", last); }
}

OPAQUE static void unwound(int n, double *y, const double *x) {
    Reporter reporter;
    HOT(reporter.where = i)
    fail();
    reporter.where = 0;
}

OPAQUE static void returned_twice(int n, double *y, const double *x) {
    volatile int last = -1;
    if (setjmp(again)) return (void)printf("setjmp %d\n", last);
    HOT(last = i)
    jump();
    last = 0;
}

OPAQUE static void narrow(int n, double *y, const double *x) {
    volatile union { long whole; unsigned char bytes[8]; } last = {0};
    HOT(last.whole = i * 0x01010101L)
    printf("byte %d\n", last.bytes[2]);
}

OPAQUE static void by_pointer(int n, double *y, const double *x) {
    struct { int found, limit; } pair = {-1, 0};
    int *volatile end = &pair.limit + 1;
    HOT(pair.found = i)
    if (__builtin_expect(three == 3, 0)) complain(*(int *)((char *)end - 2 * sizeof(int)));
}

int main() {
    double *x = (double *)random_doubles(COUNT), *y = (double *)random_doubles(COUNT);
    for (auto run : {caught, unwound, returned_twice, narrow, by_pointer})
        REPEAT(150) {
            x[round * 37] = 3;
            try { run(COUNT, y, x); } catch (int) {}
            x[round * 37] = 1;
        }
    print_checksum(y, COUNT * sizeof *y);
}
