/* Each call has an input of its own, which is gone by the time that a kernel is ready. */
#include "../cases/work.h"

int main(void) {
    enum { CALLS = 500, ROOM = (N * N * sizeof(double) / 4096 + 1) * 4096 };
    char *inputs = mmap(0, CALLS * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double *b = random_doubles(N * N), *c = random_doubles(N * N);
    REPEAT(CALLS) {
        double *a = (double *)(inputs + round * ROOM);
        mprotect(a, ROOM, PROT_READ | PROT_WRITE);
        FOR(at, N * N) a[at] = b[at] + round;
        product(N, c, a, b);
        munmap(a, ROOM);
    }
    print_checksum(c, N * N * sizeof *c);
}
