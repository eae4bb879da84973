// The count is only an upper limit. Past the sentinel lies whatever was mapped before the array, such as Outboard's heap.
// expect: accelerated
// expect: uses escape(
#include "../work.h"

enum { COUNT = 40000, LIMIT = 90000 };

__attribute__((noipa)) static void soften(long limit, double *x) {
    for (long i = 0; i < limit && x[i] >= 0; i++) x[i] = (x[i] + 1) / (x[i] + 2) / (x[i] + 3);
}

int main(void) {
    double *whole = calloc(LIMIT, sizeof *whole);
    REPEAT(600) {
        soften(LIMIT, whole);
        if (round % 50 < 49) continue;
        double *cut = mmap(0, (COUNT + 1) * sizeof *cut, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        cut[COUNT] = -1;
        soften(LIMIT, cut);
        print_checksum(cut, COUNT * sizeof *cut);
    }
}
