// Two paths set the flags, and one instruction reads them. Only the path that is taken may compare, since a NaN
// would raise a flag.
// expect: accelerated
#include "../work.h"

enum { COUNT = 100000, HEAD = 40000 };

OPAQUE static void mark(long n, long *restrict marks, const double *restrict first, const double *restrict second) {
    for (long i = 0; i < n; i++) {
        unsigned char above;
        __asm__("cmp %[head], %[i]; jge 1f; comisd (%[first], %[i], 8), %[limit]; jmp 2f\n"
                "1: comisd (%[second], %[i], 8), %[limit]\n"
                "2: seta %[above]"
                : [above] "=r"(above)
                : [i] "r"(i), [head] "i"(HEAD), [first] "r"(first), [second] "r"(second), [limit] "x"(0.5)
                : "cc", "memory");
        marks[i] += above;
    }
}

int main(int argc, char **argv) {
    double *first = random_doubles(COUNT), *second = random_doubles(COUNT);
    long *marks = calloc(COUNT, sizeof *marks);
    FOR(i, COUNT) (i < HEAD ? second : first)[i] = NAN;
    REPEAT(1500) mark(COUNT + 1 - argc, marks, first, second), rand();
    printf("invalid %d\n", fetestexcept(FE_INVALID));
    print_checksum(marks, COUNT * sizeof *marks);
}
