// While the agent has threads, the program changes its group, uses up its keys, and ends by leaving its first thread.
// expect: accelerated
#include "../work.h"

static void farewell(void) { printf("ended on the first thread: %d\n", gettid() == getpid()); }

int main(void) {
    pthread_key_t key;
    int keys = 0;
    while (!pthread_key_create(&key, NULL)) keys++;
    work();
    printf("%d keys, %d\n", keys, setgid(getgid()));
    atexit(farewell);
    work();
    pthread_exit(NULL);
}
