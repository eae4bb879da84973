// A load that now and then conflicts, at a point where every register is live, so that its checks must spill some.
// expect: checked
#include "churn.h"

#define OTHERS "rax, rbx, rcx, rbp, r8, r9, r10, r12, r13, r14, r15"

OPAQUE static unsigned long fetch(const unsigned long *cells, unsigned long at, unsigned long x) {
    __asm__("mov %[at], %%r11\n"
            ".irp name, " OTHERS "\n lea 1(%[x]), %%\\name\n add %[x], %[x]\n .endr\n"
            "add (%[cells], %%r11, 8), %[x]\n"
            ".irp name, r11, " OTHERS "\n add %%\\name, %[x]\n .endr\n"
            "add %[at], %[x]"
            : [x] "+d"(x)
            : [cells] "D"(cells), [at] "S"(at)
            : "rax", "rbx", "rcx", "rbp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "memory");
    return x;
}

int main(void) {
    unsigned long *cells = calloc(items + 1, sizeof *cells);
    for (int i = 1; i <= items; i++) {
        unsigned long x = churn(i);
        cells[i] = churn(fetch(cells, i - (x % 700 == 0), x));
    }
    print_checksum(cells, items * sizeof *cells);
}
