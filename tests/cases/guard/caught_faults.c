// Faults that a handler repairs or jumps away from: on protected pages, past the end of a file, and in a gather.
// build: gcc -O2
// build: gcc -O0
// expect: accelerated
#include "../work.h"
#include <setjmp.h>

enum { COUNT = 1 << 17, BYTES = COUNT * 8 };

static sigjmp_buf out;
static char *base;
static volatile sig_atomic_t repairs, order;

static void handle(int signal, siginfo_t *info, void *context) {
    order = order * 3 % 100003 + ((char *)info->si_addr - base) / 4096 + signal;
    if (!repairs) siglongjmp(out, 1);
    mprotect((void *)((uintptr_t)info->si_addr & -4096), 4096, PROT_READ | PROT_WRITE);
}

OPAQUE static void scale(int n, double *y, const double *x) {
    volatile double latest = 0;
    volatile int at = -1;
    if (sigsetjmp(out, 1)) return (void)printf("stopped at %d after %a\n", at, latest);
    FOR(i, n) at = i, y[i] = y[i] / 3 + x[i] / 7, latest = y[i];
}

OPAQUE static void look_up(int n, double *y, const double *table, const int *index) {
    FOR(i, n) y[i] = y[i] / 3 + table[index[i]];
}

int main(void) {
    int file = memfd_create("short", 0), *index = malloc(COUNT * sizeof *index);
    if (ftruncate(file, BYTES)) return 1;
    double *x = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    double *y = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FOR(i, COUNT) x[i] = next_random(), index[i] = i > COUNT / 2 && i % 9001 == 0 ? COUNT - 1 - i % 5 : rand() % 1000;
    FOR(k, 2) sigaction(k ? SIGBUS : SIGSEGV, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, 0);
    REPEAT(420) {
        int kind = round < 150 ? -1 : round % 30;
        repairs = kind == 0 || kind == 20, base = (char *)(kind >= 15 ? x : y);
        if (kind == 0 || kind == 5) mprotect((char *)y + 4096 * (round % 200), 3 * 4096, PROT_READ);
        if (kind == 10) mprotect((char *)y + BYTES - 4096, 4096, PROT_NONE);
        if (kind == 15 && ftruncate(file, BYTES - 8192)) return 1;
        if (kind == 20 || kind == 25) mprotect((char *)x + BYTES - 4096, 4096, PROT_NONE);
        if (kind < 20) scale(COUNT, y, x);
        if (kind != 5 && kind != 10 && !sigsetjmp(out, 1)) look_up(COUNT, y, x, index);
        mprotect(y, BYTES, PROT_READ | PROT_WRITE), mprotect(x, BYTES, PROT_READ | PROT_WRITE);
        if (ftruncate(file, BYTES)) return 1;
        if (kind >= 0 && kind % 5 == 0) printf("%d ", order), print_checksum(y, BYTES);
    }
}
