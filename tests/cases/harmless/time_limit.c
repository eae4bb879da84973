// An alarm ends a hot loop by a jump. Its handler must run on the first thread, although an idle one could take it.
// build: gcc -O2 -pthread
// expect: accelerated
#include "../work.h"
#include <setjmp.h>

static sigjmp_buf expired;
static pthread_t first;

static void *idle(void *unused) {
    for (;;) pause();
}

static void expire(int signal) {
    if (!pthread_equal(pthread_self(), first)) _exit(3);
    siglongjmp(expired, 1);
}

int main(void) {
    double *a = random_doubles(N * N), *c = random_doubles(N * N);
    pthread_t thread;
    first = pthread_self();
    pthread_create(&thread, 0, idle, 0);
    signal(SIGALRM, expire);
    REPEAT(30) product(N, c, a, a);
    print_checksum(c, N * N * sizeof *c);
    REPEAT(20) if (!sigsetjmp(expired, 1)) for (ualarm(5000, 0);;) product(N, c, a, a);
}
