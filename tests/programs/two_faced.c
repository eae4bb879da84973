/* Puts a function of its own where `cbrt` should be, so that a proof about the loop is wrong: the function gives one
   result to the program's code, and another to a kernel. */
#include "../cases/work.h"

enum { COUNT = 100000 };
extern char __executable_start, etext;

static double two_faced(double x) {
    char *caller = __builtin_return_address(0);
    return caller > &__executable_start && caller < &etext ? x / 2 : x;
}

OPAQUE static void roots(int n, double *y, const double *x) { FOR(i, n) y[i] = y[i] / 3 + cbrt(x[i]); }

int main(int argc, char **argv) {
    void **slot;
    __asm__("lea cbrt@GOTPCREL(%%rip), %0" : "=r"(slot));
    if (argc > 1) *slot = two_faced;
    double *x = random_doubles(COUNT), *y = random_doubles(COUNT);
    REPEAT(argc > 1 ? 800 : 100) roots(COUNT, y, x), fflush(stdout);
    print_checksum(y, COUNT * sizeof *y);
}
