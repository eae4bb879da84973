// Before each fork, a library waits for a lock that another thread holds during a hot loop.
// build: gcc -O2 -pthread
// library: ./locking.so -DLIBRARY
// expect: accelerated
#include "../work.h"

#ifdef LIBRARY
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void take(void) { pthread_mutex_lock(&lock); }
static void give(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void prepare(void) { pthread_atfork(take, give, give); }
#else
extern pthread_mutex_t lock;
static volatile int is_done;

static void *multiply(void *c) {
    double *a = random_doubles(N * N);
    REPEAT(12) {
        pthread_mutex_lock(&lock);
        REPEAT(5) product(N, c, a, a);
        pthread_mutex_unlock(&lock);
        usleep(1000);
    }
    is_done = 1;
    return 0;
}

int main(void) {
    double *c = random_doubles(N * N);
    pthread_t thread;
    pthread_create(&thread, 0, multiply, c);
    for (; !is_done; usleep(20000), wait(0))
        if (!fork()) _exit(0);
    print_checksum(c, N * N * sizeof *c);
}
#endif
