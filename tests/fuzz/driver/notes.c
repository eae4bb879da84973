/* Folds all that a round shows into one digest. Every bit counts, those of NaNs too. */
#include <setjmp.h>

#include "driver.h"

_Thread_local uint64_t digest;

void note(long value) { digest = ((digest << 23 | digest >> 41) ^ value) * 0x9e3779b97f4a7c15u + 1; }

void note_element(ELEMENT value) {
    long bits = 0;
    memcpy(&bits, &value, sizeof value);
    note(bits);
}

void note_bytes_before(const void *end, unsigned long length) { note_bytes((const char *)end - length, length); }

void note_state(const struct state *state) {
    note(state->last);
    note_element(state->best);
    note(state->count);
}

void note_cold(long value) { note(value); }

void note_aside(int value) { note(value + (getenv("") != NULL)); }

void leap(void *jump_buffer, int at) {
    if (at > 0) longjmp(jump_buffer, 1);
}
