// The nest runs on a coroutine's small stack, and ticks arrive on a small signal stack.
// expect: accelerated
#include "../work.h"

#include <ucontext.h>

static double *a, *b, *c;
static void task(void) { c = compute(a, b); }

static stack_t fenced(size_t bytes) {
    char *start = mmap(0, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, 4096, PROT_NONE);
    return (stack_t){.ss_sp = start + 4096, .ss_size = bytes};
}

int main(void) {
    static ucontext_t outside, inside;
    stack_t for_signals = fenced(sysconf(_SC_MINSIGSTKSZ) + 2048);
    a = random_doubles(N * N), b = random_doubles(N * N);
    sigaltstack(&for_signals, NULL);
    getcontext(&inside);
    inside.uc_stack = fenced(16384), inside.uc_link = &outside;
    makecontext(&inside, task, 0);
    swapcontext(&outside, &inside);
    print_checksum(c, N * N * sizeof *c);
}
