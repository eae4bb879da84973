// NaNs are skipped. There is none at first, then one, and then many.
// expect: accelerated
// expect: uses escape(
#include "../work.h"

OPAQUE static void distances(int n, double *restrict out, const double *a) {
    FOR(i, n) FOR(j, n) {
        double sum = 0;
        FOR(k, n) {
            double gap = a[k * n + i] - a[k * n + j];
            if (!isnan(gap)) sum += gap * gap;
        }
        out[i * n + j] += sum;
    }
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *out = calloc(N * N, sizeof *out);
    REPEAT(40) distances(N + 1 - argc, out, a), a[rand() % (N * N)] = round < 15 ? 1 : NAN;
    print_checksum(out, N * N * 8);
}
