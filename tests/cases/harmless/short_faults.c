// A short loop runs into protected pages. The handler sees the address and the stores that the original gives it.
// expect: accelerated
// expect: uses short calls
#include "../work.h"

#include <setjmp.h>

enum { PAGES = 6, LEN = PAGES * 1024 };
static float *cells, *other;
static volatile int length = LEN, leaves;
static sigjmp_buf out;

OPAQUE static void accumulate(float *to, const float *from, int n) { FOR(i, n) to[i] += from[i] * .125f; }

static void fault(int signal, siginfo_t *info, void *context) {
    char *page = (char *)((uintptr_t)info->si_addr & -4096);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    printf("at %td: ", (float *)info->si_addr - cells), print_checksum(cells, LEN * sizeof *cells);
    if (leaves) siglongjmp(out, 1);
}

int main(void) {
    cells = mmap(0, 2 * LEN * sizeof *cells, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    other = cells + LEN;
    FOR(i, LEN) other[i] = i % 13;
    FOR(trial, 4) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = fault, .sa_flags = SA_SIGINFO | SA_RESETHAND}, NULL);
        // The fence keeps the loop around the call from becoming the kernel.
        REPEAT(15000) accumulate(cells, other, length), __sync_synchronize();
        leaves = trial / 2;
        mprotect((trial % 2 ? other : cells) + 1024 * (trial + 1), 4096, trial % 2 ? PROT_NONE : PROT_READ);
        if (!sigsetjmp(out, 1)) accumulate(cells, other, length);
    }
    print_checksum(cells, LEN * sizeof *cells);
}
