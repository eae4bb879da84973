// No sleep is cut short, even while another thread computes with every signal blocked.
// expect: accelerated
#include "../work.h"

#include <poll.h>

static void *busy(void *unused) {
    work();
    return unused;
}

int main(void) {
    sigset_t all, seen;
    pthread_t thread;
    struct timespec pause = {0, 2000000};
    int interrupted = 0;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_create(&thread, NULL, busy, NULL);
    FOR(t, 30) interrupted += nanosleep(&pause, NULL) + poll(NULL, 0, 2) + select(0, 0, 0, 0, &(struct timeval){0, 2000});
    pthread_join(thread, NULL);
    work();
    sigprocmask(SIG_BLOCK, NULL, &seen);
    printf("%d %d %d\n", interrupted, sigismember(&seen, SIGURG), sigtimedwait(&all, NULL, &pause));
}
