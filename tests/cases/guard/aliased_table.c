// Indices are evenly spaced, then shuffled, and then lead into what the nest writes.
// expect: accelerated
// expect: uses gather.f64
#include "../work.h"

OPAQUE static void picked(int n, double *out, const int *picks, const double *from) {
    FOR(i, n) FOR(j, n) {
        double sum = 0;
        FOR(k, n) sum += from[picks[k] + j] * (i + 1);
        out[i * n + j] = sum / 65536;
    }
}

int main(int argc, char **argv) {
    double *all = random_doubles(2 * N * N);
    int picks[N];
    REPEAT(45) {
        FOR(k, N) picks[k] = round < 15 ? k * N : rand() % N * N;
        if (round % 5 == 4 && round > 30) picks[100] = N * N + 77 * N;
        picked(N + 1 - argc, all + N * N, picks, all);
        print_checksum(all, 2 * N * N * 8);
    }
}
