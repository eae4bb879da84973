// An inner loop that repeats a calculation until its result passes a test. No pointer is involved.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// expect: says exit depends on a value that the loop computes
// expect: reason_code exit_depends_on_result
// expect: instruction case+0x
// expect: never linked list
#include "../work.h"

OPAQUE static void count_steps(int n, int *steps, const double *start) {
    FOR(i, n) {
        int count = 0;
        for (double x = start[i]; x < 1e6; x = x * 1.25 + 0.001) count++;
        steps[i] += count;
    }
}

int main(void) {
    double *start = random_doubles(N * N);
    int *steps = calloc(N * N, sizeof *steps);
    FOR(i, N * N) start[i] = start[i] * start[i];
    REPEAT(30) count_steps(N * N, steps, start);
    print_checksum(steps, N * N * sizeof *steps);
}
