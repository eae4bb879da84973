// Hot loops, long and short, run on a stack that was switched by hand. Not a byte below it changes, and none of a tiny
// signal stack.
// build: gcc -O2 -mno-red-zone
// expect: accelerated
// expect: uses short calls
#include "../work.h"

enum { PAINT = 0xa5, ROOM = 16384, LEN = 3000 };
static unsigned char below[ROOM] __attribute__((aligned(16))), for_signals[2048];
static double *a, *b, *c;
static volatile int size = N, length = LEN;

OPAQUE static void blend(int n, double *to, const double *from) { FOR(i, n) to[i] = to[i] * .5 + from[i]; }

OPAQUE static void task(void) {
    // The fence keeps the loop around the call from becoming the kernel.
    REPEAT(60000) blend(length, c, a), __sync_synchronize();
    REPEAT(20) product(size, c, a, b);
}

static int untouched(const unsigned char *bytes, int len) {
    int count = 0;
    while (count < len && bytes[count] == PAINT) count++;
    return count;
}

int main(void) {
    stack_t seen;
    a = random_doubles(N * N), b = random_doubles(N * N), c = calloc(N * N, sizeof *c);
    memset(below, PAINT, ROOM);
    memset(for_signals, PAINT, sizeof for_signals);
    sigaltstack(NULL, &seen);
    printf("%p %d %zu\n", seen.ss_sp, seen.ss_flags, seen.ss_size);
    printf("%d\n", sigaltstack(&(stack_t){.ss_sp = for_signals, .ss_size = sizeof for_signals}, NULL));
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call task; mov %%rbx, %%rsp"
                     :
                     : "r"(below + ROOM)
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
    sigaltstack(NULL, &seen);
    printf("%d %d %zu\n", seen.ss_sp == for_signals, seen.ss_flags, seen.ss_size);
    printf("%d %d\n", untouched(below, ROOM), untouched(for_signals, sizeof for_signals));
    print_checksum(c, N * N * sizeof *c);
}
