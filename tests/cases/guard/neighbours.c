// A thread, and then a process, counts in cells that lie past a loop's exit and between the cells that it writes.
// build: gcc -O2 -pthread
// build: clang -O2 -pthread
// expect: accelerated
// expect: uses escape(
#include "../work.h"
#include <stdatomic.h>

enum { COUNT = 1 << 18, END = COUNT - 9000, THEIRS = 4001 };

static struct { atomic_int stop; double y[COUNT]; } *shared;
static char mine[COUNT];

OPAQUE static void decay(long n, double *y, const char *mine) {
    for (long i = 0; i < n; i++) {
        if (!mine[i]) continue;
        if (y[i] < 0) break;
        y[i] = y[i] / 3 / 5 + 1;
    }
}

static void *count(void *unused) {
    volatile double *between = &shared->y[THEIRS], *past = &shared->y[END + 100];
    long rounds = 0;
    for (*between = *past = 0; !shared->stop; rounds++) *between += 1, *past += 1, rounds % 64 || sched_yield();
    printf("lost %g and %g\n", rounds - *between, rounds - *past);
    fflush(stdout);
    return 0;
}

static void run(void) {
    REPEAT(150) decay(COUNT, shared->y, mine);
    shared->stop = 1;
}

static void prepare(int flags) {
    shared = mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    shared->y[END] = -1;
}

int main(void) {
    FOR(i, COUNT) mine[i] = i != THEIRS && (i == END || i % 5 || i > END);
    pthread_t thread;
    prepare(MAP_PRIVATE);
    pthread_create(&thread, 0, count, 0);
    run();
    pthread_join(thread, 0);
    print_checksum(shared->y, THEIRS * 8);
    fflush(stdout);
    prepare(MAP_SHARED);
    if (fork() == 0) count(0), _exit(0);
    run();
    wait(0);
    print_checksum(shared->y, THEIRS * 8);
}
