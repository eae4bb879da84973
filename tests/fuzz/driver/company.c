/* A second thread or process. A peer calls the nest too. A neighbour only counts in the cells that it owns. */
#include <pthread.h>
#include <sys/wait.h>
#include <threads.h>

#include "driver.h"

enum { LEAST_ROUNDS = 2, NEIGHBOUR_MICROS = 200, REST_MICROS = 3000 };

static pthread_t posix_thread;
static thrd_t c11_thread;
static pid_t child;

static void report(const char *what, uint64_t value) {
    (void)what;
    board->companion_digest = board->companion_digest * 1000003 + value;
}

static void be_peer(void) {
    struct party party = new_party(1);
    uint64_t first = play(&party, usual_round(0));
    report("the first round", first);
    for (int rounds = 1; rounds < LEAST_ROUNDS || !board->is_heated; rounds++) {
        while (board->is_resting) usleep(REST_MICROS);
        uint64_t again = play(&party, usual_round(0));
        if (again != first) report("a round differs", again);
    }
    play_odd_rounds(&party, 0, report);
}

/* Short sleeps bring it back in mid-nest even where it has no core of its own. */
static void be_neighbour(void) {
    long lost = 0;
    for (long passes = 0; !board->is_over; passes++) {
        lost += advance_foreign_cells(passes);
        do usleep(board->is_resting ? REST_MICROS : NEIGHBOUR_MICROS);
        while (board->is_resting);
    }
    report("lost stores", lost);
}

static int accompany(void *unused) {
    (void)unused;
    if (is("role", "peer")) be_peer();
    else be_neighbour();
    return 0;
}

static void *accompany_posix(void *unused) {
    accompany(unused);
    return NULL;
}

void start_companion(void) {
    if (is("company", "pthread")) REQUIRE(!pthread_create(&posix_thread, NULL, accompany_posix, NULL));
    if (is("company", "c11_thread")) REQUIRE(thrd_create(&c11_thread, accompany, NULL) == thrd_success);
    if (is("company", "fork") || is("company", "_Fork")) {
        child = is("company", "fork") ? fork() : _Fork();
        REQUIRE(child >= 0);
        if (!child) _exit(accompany(NULL));
    }
}

void join_companion(void) {
    if (is("company", "")) return;
    board->is_over = true;
    int status = 0;
    if (is("company", "pthread")) REQUIRE(!pthread_join(posix_thread, NULL));
    else if (is("company", "c11_thread")) REQUIRE(thrd_join(c11_thread, &status) == thrd_success);
    else REQUIRE(waitpid(child, &status, 0) == child);
    say(is("role", "peer") ? "the peer's rounds" : "the neighbour's lost stores", board->companion_digest);
    if (status) say("the companion's status", status);
    REQUIRE(status == 0);
}
