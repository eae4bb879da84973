// Another thread sleeps during each call of the loop, and changes what that reads between two calls.
// build: gcc -O2 -pthread
// expect: checked
#include <semaphore.h>
#include "churn.h"

static sem_t asked, done;
static unsigned long key, results[50000];

static void *change_key(void *unused) {
    REPEAT(8) sem_wait(&asked), key += results[round] | 1, sem_post(&done);
    return unused;
}

int main(void) {
    pthread_t thread;
    sem_init(&asked, 0, 0), sem_init(&done, 0, 0), pthread_create(&thread, NULL, change_key, NULL);
    REPEAT(8) {
        FOR(i, 50000) results[i] = churn(i + key);
        sem_post(&asked), sem_wait(&done);
    }
    pthread_join(thread, NULL), print_checksum(results, sizeof results);
}
