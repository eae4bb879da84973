/* Calls the nest from fresh data, and digests memory, `errno` and the exception flags. */
#include <errno.h>
#include <fenv.h>
#include <xmmintrin.h>

#include "driver.h"

enum { FLUSH_DENORMALS = 0x8040 };

/* Whether the handlers, stacks, sandbox and companion are in place. */
bool is_disturbed;

/* For `make_calls`, which takes no arguments so that any stack can run it. */
static _Thread_local struct {
    const struct party *party;
    struct round round;
    ELEMENT *c;
    int flags_before, errno_before;
    bool flushes;
} current;

struct round usual_round(int phase) {
    return (struct round){.phase = phase, .n = number(phase ? "later_size" : "size"), .calls = number("calls")};
}

static void prepare_calls(const struct party *party, struct round round) {
    current.party = party;
    current.round = round;
    current.c = party->mirror + number(round.phase ? "later_c_offset" : "c_offset");
    current.flags_before = number("raised") ? FE_OVERFLOW | FE_INEXACT : 0;
    current.errno_before = number("errno");
    current.flushes = number("flush");
    reset_cells(party, round.mischief);
    if (number("tables")) arrange_tables(party, &round);
}

static void make_calls(void) {
    struct state state = {0};
    fesetround(current.round.rounding);
    if (current.flushes) _mm_setcsr(_mm_getcsr() | FLUSH_DENORMALS);
    feclearexcept(FE_ALL_EXCEPT);
    _mm_setcsr(_mm_getcsr() | current.flags_before);
    for (int call = 0; call < current.round.calls; call++) {
        errno = current.errno_before;
        call_nest(current.party, &state, current.round.n, current.c);
        note(errno);
    }
    note(fetestexcept(FE_ALL_EXCEPT));
    note(_mm_getcsr() & ~_MM_EXCEPT_MASK);
    note_state(&state);
}

static void make_calls_with_faults(void) { run_with_faults(current.party, make_calls); }

uint64_t play(const struct party *party, struct round round) {
    digest = 0;
    prepare_calls(party, round);
    void (*work)(void) = round.faults ? make_calls_with_faults : make_calls;
    if (round.faults) set_trap(party, &round);
    if (party->me == 0 && is_disturbed) run_on_chosen_stack(work);
    else work();
    fesetenv(FE_DFL_ENV);
    if (round.faults) clear_trap(party);
    note_cells(party);
    return digest;
}

/* Single calls, most of them unlike those that made the nest hot. */
void play_odd_rounds(const struct party *party, int phase, void (*report)(const char *, uint64_t)) {
    static const int ROUNDINGS[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    struct round single = usual_round(phase), round;
    single.calls = 1;
    for (round = single; round.mischief < (number("tables") ? MISCHIEFS : OTHER_WAY); round.mischief++)
        report("one call, by mischief", play(party, round));
    round = single;
    round.rounding = ROUNDINGS[(number("seed") + phase) % 3];
    report("directed rounding", play(party, round));
    for (round = single; --round.n > 0 && round.n > single.n - 4;) report("a smaller size", play(party, round));
    round = single;
    round.faults = party->me == 0 && !is("trap", "");
    for (; round.faults && round.mischief < OTHER_WAY; round.mischief++) report("faults", play(party, round));
}
