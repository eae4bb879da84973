// Kernels run in exit handlers, and the process exits while another thread is in one.
// expect: accelerated
#include "../work.h"

static void *for_ever(void *input) {
    for (;;) free(compute(input, input));
}

__attribute__((destructor)) static void last(void) { work(); }

int main(void) {
    pthread_t thread;
    atexit(work);
    pthread_create(&thread, NULL, for_ever, random_doubles(N * N));
    work();
    return 3;
}
