// Another thread keeps protecting the pages that a hot loop writes, and a handler gives each one back.
// build: gcc -O2 -pthread
// expect: accelerated
#include "../work.h"

enum { BYTES = N * N * sizeof(double) };

static void allow(int signal, siginfo_t *info, void *context) {
    mprotect((void *)((uintptr_t)info->si_addr & -4096), 4096, PROT_READ | PROT_WRITE);
}

static void *protect(void *pages) {
    for (;;) usleep(20000), mprotect(pages, BYTES, PROT_READ);
}

int main(void) {
    double *a = random_doubles(N * N), *c = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = allow, .sa_flags = SA_SIGINFO}, 0);
    pthread_t thread;
    pthread_create(&thread, 0, protect, c);
    REPEAT(150) product(N, c, a, a);
    print_checksum(c, BYTES);
}
