/* Repeats a round of a generated nest until it is hot, and then plays odd ones. A second phase changes the size and
 * the overlap of the arrays. A repeated round prints only if it differs, so the output does not depend on their number. */
#include "driver.h"

/* In milliseconds of processor time. Outboard needs about ten samples, of 4 ms, to ask for its first kernel. */
enum { FIRST_HEAT = 70, DISTURBED_HEAT = 8, SECOND_HEAT = 24 };

static void heat(const struct party *party, int phase, int millis) {
    begin_heat(millis);
    uint64_t first = play(party, usual_round(phase));
    say("the usual round", first);
    for (bool has_differed = false; wants_more_heat();) {
        uint64_t again = play(party, usual_round(phase));
        if (again != first && !has_differed) say("a repeated round differs", again);
        has_differed |= again != first;
    }
}

static void disturb(void) {
    catch_faults();
    prepare_stacks();
    is_disturbed = true;
    start_companions();
    enter_sandbox();
}

int main(int count, char **arguments) {
    (void)count;
    read_settings(arguments);
    inherit_sandbox(arguments);
    board = map_pages(sizeof *board, MAP_SHARED);
    prepare_cells();
    struct party party = new_party(0);
    if (!number("disturb_late")) disturb();
    heat(&party, 0, FIRST_HEAT);
    if (number("disturb_late")) {
        disturb();
        heat(&party, 0, DISTURBED_HEAT);
    }
    board->is_heated = true;
    play_odd_rounds(&party, 0, say);
    if (number("heat_later")) heat(&party, 1, SECOND_HEAT);
    play_odd_rounds(&party, 1, say);
    cancel_threads();
    join_companions();
    report_idle_stack();
}
