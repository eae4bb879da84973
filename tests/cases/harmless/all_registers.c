// Registers that the nest does not name keep their values, the widest and the masks among them.
// expect: accelerated
#include "../work.h"

__attribute__((target("avx512f"))) static void hold(double *c, double *a) {
    double kept[8];
    int mask;
    __asm__ volatile("vmovupd %0, %%zmm29; kmovw %1, %%k5" : : "m"(*(double(*)[8])a), "r"(0x1234));
    REPEAT(25) product(N, c, a, a);
    __asm__ volatile("vmovupd %%zmm29, %0; kmovw %%k5, %1" : "=m"(kept), "=r"(mask));
    printf("%d %x\n", memcmp(kept, a, sizeof kept), mask);
}

int main(void) {
    if (__builtin_cpu_supports("avx512f")) hold(random_doubles(N * N), random_doubles(N * N));
    else work();
}
