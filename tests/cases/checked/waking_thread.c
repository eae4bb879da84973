// Another thread answers each iteration through plain loads and stores, which no chunk could wait for.
// build: gcc -O2 -pthread
// expect: reason_code other_threads_awake
#include "churn.h"

static _Atomic unsigned long question, answer;

static void *serve(void *unused) {
    for (unsigned long seen = 0; seen != -1ul; usleep(200)) answer = seen = question;
    return unused;
}

int main(void) {
    pthread_t thread;
    // The inner loop may keep a patient run waiting for its proof.
    items *= 3;
    unsigned long *results = calloc(items, sizeof *results);
    pthread_create(&thread, NULL, serve, NULL);
    FOR(i, items) {
        results[i] = churn(i);
        if (i % 10000 == 0) for (question = i; answer != i;) {}
    }
    question = -1, pthread_join(thread, NULL), print_checksum(results, items * sizeof *results);
}
