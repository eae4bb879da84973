// Rounding modes, flush-to-zero and sticky flags hold on every thread.
// expect: accelerated
#include "../work.h"

int main(void) {
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    double *a = random_doubles(N * N), *b = random_doubles(N * N);
    work();
    FOR(t, 12) {
        double *c = calloc(N * N, 8);
        a[100 * N] = t % 3 == 0 ? 1e308 : t % 3 == 1 ? 1e-308 : -0.0, b[5] = t % 3 ? 1e-3 : 10;
        __builtin_ia32_ldmxcsr(t < 6 ? 0x1f80 : 0x9fc0);
        fesetround(modes[t % 4]);
        product(N, c, a, b);
        printf("flags %x ", fetestexcept(FE_ALL_EXCEPT));
        print_checksum(c, N * N * 8);
    }
}
