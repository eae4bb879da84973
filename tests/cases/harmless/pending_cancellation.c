// A cancellation waits for the thread's own point of cancellation. Shared memory makes Outboard read files meanwhile.
// build: gcc -O2 -pthread
// expect: accelerated
#include "../work.h"

static double *a, *c;
static volatile int rounds;

static void *multiply(void *unused) {
    pthread_cancel(pthread_self());
    for (; rounds < 30; rounds++) product(N, c, a, a);
    pthread_testcancel();
    return 0;
}

int main(void) {
    a = random_doubles(N * N);
    c = mmap(0, N * N * sizeof *c, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    void *result;
    pthread_create(&thread, 0, multiply, 0);
    pthread_join(thread, &result);
    printf("%d %d\n", result == PTHREAD_CANCELED, rounds);
    print_checksum(c, N * N * sizeof *c);
}
