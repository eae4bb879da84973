/* Cancels threads that are in the hot nest. With -fexceptions, cleanup handlers run by unwinding, as destructors do. */
#include <pthread.h>

#include "driver.h"

enum { THREADS = 3, DEFERRED_ROUNDS = 2 };

static struct party party;
static atomic_int calls, cleanups;
static uint64_t last_digest;

static void clean_up(void *unused) {
    (void)unused;
    cleanups++;
}

/* The loop calls nothing but the nest, so it may be cancelled anywhere. */
static void call_forever(void) {
    struct state state = {0};
    int n = number("size");
    reset_cells(&party, NO_MISCHIEF);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;; calls++) call_nest(&party, &state, n, party.pool + 2 * window);
}

/* A frame with a handler can be unwound only at a call that may throw, which one through a pointer always may. */
static void (*volatile spin)(void) = call_forever;

static void *await_cancellation(void *unused) {
    pthread_cleanup_push(clean_up, unused);
    spin();
    pthread_cleanup_pop(false);
    return NULL;
}

/* A round has no cancellation point, so the request must wait until all are played. */
static void *defer_cancellation(void *unused) {
    pthread_cleanup_push(clean_up, unused);
    pthread_cancel(pthread_self());
    for (; calls < DEFERRED_ROUNDS; calls++) last_digest = play(&party, usual_round(0));
    pthread_testcancel();
    pthread_cleanup_pop(false);
    return NULL;
}

void cancel_threads(void) {
    if (is("cancel", "")) return;
    bool is_deferred = is("cancel", "deferred");
    party = new_party(1);
    for (int count = 0; count < THREADS; count++) {
        pthread_t thread;
        void *result;
        calls = 0;
        REQUIRE(!pthread_create(&thread, NULL, is_deferred ? defer_cancellation : await_cancellation, NULL));
        if (!is_deferred) {
            do usleep(300);
            while (calls < 3);
            REQUIRE(!pthread_cancel(thread));
        }
        REQUIRE(!pthread_join(thread, &result));
        say("cancelled", result == PTHREAD_CANCELED);
        say("cleanups", cleanups);
        if (is_deferred) say("its last round", last_digest + calls);
    }
}
