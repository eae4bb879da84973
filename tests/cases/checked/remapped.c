// Between calls, two private arrays become two views of one file. Each iteration then needs the one before.
// build: gcc -O2
// expect: checked
#include "churn.h"

enum { COUNT = 8192, BYTES = COUNT * sizeof(long) };

__attribute__((noipa)) static void shift(const unsigned long *from, unsigned long *to) {
    FOR(i, COUNT - 1) to[i + 1] = churn(from[i] + i);
}

static void *map(void *place, int flags, int file) { return mmap(place, BYTES, PROT_READ | PROT_WRITE, flags, file, 0); }

int main(void) {
    int file = memfd_create("views", 0), calls = 2 * items / COUNT;
    ftruncate(file, BYTES);
    unsigned long *from = map(NULL, MAP_PRIVATE | MAP_ANONYMOUS, -1), *to = map(NULL, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    FOR(call, calls + 3) {
        if (call == calls) map(from, MAP_SHARED | MAP_FIXED, file), map(to, MAP_SHARED | MAP_FIXED, file);
        from[0] = call;
        shift(from, to);
        printf("%lx %lx\n", to[1], to[COUNT - 1]);
    }
}
