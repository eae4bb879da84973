// `loopne` has a condition code as `jne` does, but it also counts down in RCX and stops at zero.
// expect: says `loopne`
#include "../work.h"

enum { ROWS = 3000, COLUMNS = 64 };

OPAQUE static void scale(long rows, double *cells) {
    for (long row = 0; row < rows; row++) {
        long most = 40, column = 0;
        __asm__ volatile(
            "1: movsd (%[row], %[column], 8), %%xmm0\n"
            "   addsd %[step], %%xmm0\n"
            "   movsd %%xmm0, (%[row], %[column], 8)\n"
            "   inc %[column]\n"
            "   cmp %[end], %[column]\n"
            "   loopne 1b"
            : [column] "+r"(column), "+c"(most)
            : [row] "r"(cells + row * COLUMNS), [step] "x"(0.5), [end] "i"(COLUMNS)
            : "xmm0", "memory", "cc");
    }
}

int main(int argc, char **argv) {
    double *cells = random_doubles(ROWS * COLUMNS);
    REPEAT(1500) scale(ROWS + 1 - argc, cells);
    print_checksum(cells, ROWS * COLUMNS * sizeof *cells);
}
