// Calls that are too small for a kernel run in a copy of their loop. Signals and faults find the program's own code and
// registers there, and each way out leads where it did.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

enum { LONG = 200000, PAGE_CELLS = 1024 };
extern const char __executable_start[], etext[];
static volatile int length, strays, faults;
static float *cells, *other;

OPAQUE static int scale(float *to, const float *from, int n) {
    FOR(i, n) {
        if (from[i] < 0) return i;
        to[i] = to[i] * .75f + from[i] * 1.25f;
    }
    return -1;
}

OPAQUE static void shift(float *restrict to, const float *restrict from, int n) { FOR(i, n) to[i] += from[i] / 3; }

static void look(int signal, siginfo_t *info, void *context) {
    const char *at = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    // Trampolines lie just below the program.
    strays += at < __executable_start && at > __executable_start - (1 << 30);
    if (signal == SIGSEGV) {
        faults += at >= __executable_start && at < etext;
        mprotect((void *)((uintptr_t)info->si_addr & -4096), 4096, PROT_READ | PROT_WRITE);
    }
}

int main(void) {
    cells = mmap(0, 2 * LONG * sizeof *cells, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    other = cells + LONG;
    FOR(i, LONG) other[i] = i % 17;
    struct sigaction action = {.sa_sigaction = look, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGALRM, &action, NULL), sigaction(SIGSEGV, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 150}, {0, 150}}, NULL);
    long exits = 0;
    FOR(turn, 900) {
        length = LONG, exits += scale(cells, other, length), shift(cells, other, length);
        other[700] = turn % 3 ? 1 : -1;
        if (turn % 100 == 99) mprotect(cells + PAGE_CELLS, 4096, PROT_READ);
        // The fence keeps this loop from becoming the kernel.
        FOR(call, 8) length = 3 + 290 * call, exits += scale(cells, other, length), shift(cells, other, length), __sync_synchronize();
        other[700] = 2;
    }
    printf("%ld exits, %d faults, %d strays\n", exits, faults, strays);
    print_checksum(cells, LONG * sizeof *cells);
}
