/* Sleeps in several ways, on several threads, and says whether any sleep was disturbed. Then it computes on a new one. */
#include "../cases/work.h"

#include <poll.h>
#include <sys/epoll.h>

static void *in_epoll(void *unused) {
    int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(set, EPOLL_CTL_ADD, 0, &event);
    return (void *)(long)(epoll_wait(set, &event, 1, -1) == 1);
}

static void *in_poll(void *unused) { return (void *)(long)(poll(&(struct pollfd){0, POLLIN}, 1, 100000) == 1); }

static void *computing(void *unused) {
    REPEAT(12) work();
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[2];
    void *results[2];
    void *(*sleeps[2])(void *) = {in_epoll, in_poll};
    int own = atoi(argv[1]);
    FOR(i, 2) pthread_create(threads + i, NULL, sleeps[i], NULL);
    fesetround(FE_UPWARD);
    puts("ready");
    fflush(stdout);
    errno = 77;
    int undisturbed = own < 2 ? sleeps[own](NULL) != NULL : nanosleep(&(struct timespec){1, 0}, NULL) == 0;
    printf("%d %d %d\n", undisturbed, errno, fegetround() == FE_UPWARD);
    FOR(i, 2) pthread_join(threads[i], results + i), printf("%d\n", results[i] != NULL);
    pthread_create(threads, NULL, computing, NULL);
    pthread_join(threads[0], NULL);
}
