// A hot nest runs in a handler that has interrupted the program's allocator, which must not be entered again.
// expect: accelerated
#include "../work.h"

void *__libc_calloc(size_t count, size_t size);

static volatile int is_allocating;
static double *a, *c;

void *calloc(size_t count, size_t size) {
    if (is_allocating++) abort();
    if (count == 12345) raise(SIGUSR1);
    void *memory = __libc_calloc(count, size);
    is_allocating--;
    return memory;
}

static void multiply(int signal) { REPEAT(20) product(N, c, a, a); }

int main(void) {
    void *(*volatile allocate)(size_t, size_t) = calloc;
    a = random_doubles(N * N), c = random_doubles(N * N);
    signal(SIGUSR1, multiply);
    allocate(12345, 1);
    print_checksum(c, N * N * sizeof *c);
}
