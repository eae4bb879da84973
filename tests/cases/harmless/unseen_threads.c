// Threads and children that do not come through pthread_create or fork run a loop while it is being patched and after.
// expect: accelerated
#include "../work.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <threads.h>

enum { TASKS = 4, STACK = 1 << 16 };
static unsigned rows[TASKS][100000], terms[100000];
static volatile int lengths[] = {100000, 3000};
static atomic_int finished;

OPAQUE static void mix(unsigned *to, const unsigned *from, const unsigned *end) {
    while (from != end) *to = *to * 5 + *from++, to++;
}

static int task(void *row) {
    FOR(kind, 2) REPEAT(kind ? 8000 : 400) mix(row, terms, terms + lengths[kind]);
    return finished++, 0;
}

static void on_timer(union sigval row) { task(row.sival_ptr); }

int main(void) {
    thrd_t thread;
    timer_t timer;
    FOR(i, 100000) terms[i] = i * i;
    thrd_create(&thread, task, rows[1]);
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
    clone(task, (char *)malloc(STACK) + STACK, flags, rows[2]);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer, .sigev_value.sival_ptr = rows[3]},
                 &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
    task(rows[0]);
    while (finished < TASKS) usleep(1000);
    print_checksum(rows, sizeof rows);
    FOR(way, 2) {
        int status;
        work();
        if (!(way ? _Fork() : syscall(SYS_fork))) work(), _exit(7);
        wait(&status);
        printf("%x\n", status);
    }
}
