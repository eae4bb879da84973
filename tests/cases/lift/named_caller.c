// A function without a name is known by the nearest caller that has one, and not by its neighbour in the file.
// The loop is one that is declined, so that both threads are sampled for the whole run.
// build: gcc -O2 -rdynamic -fopenmp -fno-optimize-sibling-calls
// expect: caller solve
// expect: hint several threads
#include "../work.h"

OPAQUE void neighbour(void) { puts("not this"); }

OPAQUE void solve(unsigned *states) {
#pragma omp parallel for num_threads(2)
    FOR(part, 2) {
        unsigned state = states[part];
        FOR(step, 100000000) state = (state ^ state >> 7) * 2654435761u + 1;
        states[part] = state;
    }
}

int main(void) {
    unsigned states[2] = {1, 2};
    solve(states);
    print_checksum(states, sizeof states);
}
