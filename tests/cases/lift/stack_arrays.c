// Arrays in the frame, beside the counters.
// build: gcc -O0
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

int main(void) {
    double u[150][151], v[150][151];
    memcpy(u, random_doubles(150 * 151), sizeof u);
    memcpy(v, u, sizeof v);
    FOR(t, 9000) {
        v[0][0] = u[1][1];
        FOR(i, 149) FOR(j, 150) v[i + 1][j] = 0.5 * (u[i][j] + u[i + 1][j + 1]);
        FOR(i, 149) FOR(j, 150) u[i][j + 1] = 0.5 * (v[i][j] + v[i + 1][j]);
    }
    print_checksum(u, sizeof u);
}
