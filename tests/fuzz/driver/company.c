/* Other threads or processes. A peer calls the nest too. A neighbour only counts in the cells that it owns. */
#include <pthread.h>
#include <sys/wait.h>
#include <threads.h>

#include "driver.h"

enum { MOST_COMPANIONS = 3, LEAST_ROUNDS = 2, NEIGHBOUR_MICROS = 200, REST_MICROS = 3000 };

static struct companion {
    pthread_t posix_thread;
    thrd_t c11_thread;
    pid_t child;
} companions[MOST_COMPANIONS];
static _Thread_local uint64_t own_digest;

static void report(const char *what, uint64_t value) {
    (void)what;
    own_digest = own_digest * 1000003 + value;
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
    board->companions_digest += own_digest;
    return 0;
}

static void *accompany_posix(void *unused) {
    accompany(unused);
    return NULL;
}

static int companion_count(void) { return is("company", "") ? 0 : number("companions"); }

void start_companions(void) {
    REQUIRE(companion_count() <= MOST_COMPANIONS);
    for (struct companion *next = companions; next < companions + companion_count(); next++) {
        if (is("company", "pthread")) {
            REQUIRE(!pthread_create(&next->posix_thread, NULL, accompany_posix, NULL));
        } else if (is("company", "c11_thread")) {
            REQUIRE(thrd_create(&next->c11_thread, accompany, NULL) == thrd_success);
        } else {
            next->child = is("company", "fork") ? fork() : _Fork();
            REQUIRE(next->child >= 0);
            if (!next->child) _exit(accompany(NULL));
        }
    }
}

void join_companions(void) {
    if (!companion_count()) return;
    board->is_over = true;
    for (struct companion *next = companions; next < companions + companion_count(); next++) {
        int status = 0;
        if (is("company", "pthread")) REQUIRE(!pthread_join(next->posix_thread, NULL));
        else if (is("company", "c11_thread")) REQUIRE(thrd_join(next->c11_thread, &status) == thrd_success);
        else REQUIRE(waitpid(next->child, &status, 0) == next->child);
        if (status) say("a companion's status", status);
        REQUIRE(status == 0);
    }
    say(is("role", "peer") ? "the peers' rounds" : "the neighbour's lost stores", board->companions_digest);
}
