// The targets of an indirect jump use flags that were set before it. Some targets are rare, and first come late.
// build: gcc -O2
// build: clang -O2
// expect: checked
#include "churn.h"

/* Each arm is 64 bytes long, and reads other flags. */
#define ARMS \
    ".p2align 6; 1: adc $5, %0; jmp 2f\n" \
    ".p2align 6; seto %b0; jmp 2f\n" \
    ".p2align 6; cmovl %2, %0; jmp 2f\n" \
    ".p2align 6; jp 2f; not %0; jmp 2f\n" \
    ".p2align 6; setz %b0; rcl $9, %0; jmp 2f\n" \
    ".p2align 6; xor $1, %0; jmp 2f\n" \
    ".p2align 6; inc %0; sbb %2, %0; jmp 2f\n" \
    ".p2align 6; cmovs %2, %0; 2:"

#define JUMP(x, arm, jump) do { \
    unsigned long offset = 64 * (arm), other = x % 5 ? x * 0x9e3779b97f4a7c15u : x, slot; \
    asm("lea 1f(%%rip), %%rdx; add %%rdx, %1; mov %1, %3; cmp %2, %0\n" jump "\n" ARMS \
        : "+&a"(x), "+&r"(offset), "+&r"(other), "=m"(slot) : : "rdx", "cc"); \
} while (0)

OPAQUE static unsigned long scramble(unsigned long x, unsigned long is_late) {
    JUMP(x, x >> 61, "jmp *%1");
    JUMP(x, 0, "jmp *%1");
    JUMP(x, (x >> 20) % 2 * 2, "jmp *%3");
    JUMP(x, is_late && x % 5003 == 0 ? 6 : 1, "jmp *%3");
    FOR(k, 4) JUMP(x, (x >> 30) % (4 + 4 * is_late), "lea 3f(%%rip), %%rdx; jmp *%%rdx; 3: jmp *%1");
    return x;
}

int main(void) {
    unsigned long *results = calloc(items, sizeof *results), sum = 0;
    FOR(i, items) sum += results[i] = scramble(churn(i), i > items / 2);
    printf("%lx\n", sum);
    print_checksum(results, items * sizeof *results);
}
