/* What the driver's files share. Its arguments are settings of the form name=value, which scenario.py chooses. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nest.h"

enum { PAGE = 4096, RECORD_BYTES = 32, OUTLIER = 77, SENTINEL = -77 };

/* The driver's own failures end the program with a status that the fuzzer never accepts. */
#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), _exit(3)))

/* A thread or process that calls the nest. */
struct party {
    int me;
    /* Four windows for `a` to `d`, and the result. `mirror` is the same memory, at another address if so set. */
    ELEMENT *pool, *mirror;
    int file;
    unsigned char *records;
};

/* What is not as it was while the nest got hot. */
enum mischief { NO_MISCHIEF, UNEVEN_TABLES, ODD_VALUES, OTHER_WAY, OTHER_FUNCTION, MISCHIEFS };

/* Calls of the nest from fresh data. Equal rounds have equal digests. */
struct round {
    int phase, n, calls, rounding;
    enum mischief mischief;
    bool faults;
};

/* In memory that all parties share. */
struct board {
    atomic_bool is_resting, is_heated, is_over;
    _Atomic uint64_t companions_digest;
};

/* settings.c */
void read_settings(char **arguments);
long number(const char *name);
bool is(const char *name, const char *value);
void *map_pages(size_t bytes, int sharing);
void say(const char *what, uint64_t value);

/* cells.c */
extern int pitch, window;
extern ELEMENT *shared_cells;
extern char *owners;
void prepare_cells(void);
size_t pool_bytes(void);
struct party new_party(int me);
void reset_cells(const struct party *party, enum mischief mischief);
void note_cells(const struct party *party);
long advance_foreign_cells(long passes);

/* notes.c */
extern _Thread_local uint64_t digest;

/* tables.c */
void arrange_tables(const struct party *party, const struct round *round);

/* rounds.c */
extern bool is_disturbed;
struct round usual_round(int phase);
uint64_t play(const struct party *party, struct round round);
void play_odd_rounds(const struct party *party, int phase, void (*report)(const char *, uint64_t));

static inline void call_nest(const struct party *party, struct state *state, int n, ELEMENT *c) {
    ELEMENT *pool = party->pool;
    nest(state, n, pool, pool + window, c, pool + 3 * window, pitch, 2, pool + 4 * window, shared_cells, owners,
         party->me, (struct record *)party->records);
}

/* pace.c */
extern struct board *board;
void begin_heat(int millis);
bool wants_more_heat(void);

/* faults.c */
void catch_faults(void);
void run_with_faults(const struct party *party, void (*work)(void));
void set_trap(const struct party *party, const struct round *round);
void clear_trap(const struct party *party);

/* stacks.c */
void prepare_stacks(void);
void run_on_chosen_stack(void (*work)(void));
void report_idle_stack(void);

/* company.c */
void start_companions(void);
void join_companions(void);

/* sandbox.c */
void inherit_sandbox(char **arguments);
void enter_sandbox(void);

/* cancel.c */
void cancel_threads(void);
