// Every array ends at a page that cannot be touched.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

static double *fenced(void) {
    size_t bytes = N * N * 8, pages = (bytes + 4095) / 4096 * 4096;
    char *start = mmap(0, pages + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + pages, 4096, PROT_NONE);
    return memcpy(start + pages - bytes, random_doubles(N * N), bytes);
}

int main(void) {
    double *c = fenced(), *a = fenced(), *b = fenced();
    REPEAT(25) product(N, c, a, b);
    print_checksum(c, N * N * 8);
}
