/* What a nest may reach through pointers: functions, a flag, tables of indices and rows, and a sentinel. */
#include "driver.h"

enum { MAX_PITCH = 256 };

int way, picks[MAX_PITCH], ends[MAX_PITCH];
ELEMENT *rows[MAX_PITCH], (*blend)(ELEMENT, ELEMENT), (*dot)(int, const ELEMENT *, const ELEMENT *);
static ELEMENT *last_window;
static unsigned long rare_calls;

static ELEMENT lean(ELEMENT x, ELEMENT y) { return x * 3 - y; }
static ELEMENT larger(ELEMENT x, ELEMENT y) { return x < y ? y : x; }

static ELEMENT products(int n, const ELEMENT *x, const ELEMENT *y) {
    ELEMENT sum = 0;
    for (int at = 0; at < n; at++) sum += x[at] * y[at];
    return sum;
}

static ELEMENT gaps(int n, const ELEMENT *x, const ELEMENT *y) {
    ELEMENT sum = 0;
    for (int at = 0; at < n / 2; at++) sum += x[at] - y[2 * at];
    return sum;
}

/* No kernel can follow it into the C library, and it changes what kernels rely on. */
void rare(int at) {
    note_aside(at);
    rare_calls = rare_calls * 31 + at;
    if (rare_calls % 4 == 0) {
        way = (way + 1) % 7;
        blend = blend == lean ? larger : lean;
    }
    if (rare_calls % 3 == 0) {
        picks[at + 2] = at % 7;
        rows[at + 1] = last_window + at;
    }
}

/* Tables are evenly spaced for some sizes. */
void arrange_tables(const struct party *party, const struct round *round) {
    int size = number("size"), later_size = number("later_size"), phase = round->phase, span = pitch - 2;
    REQUIRE(pitch <= MAX_PITCH);
    last_window = party->pool + 3 * window;
    rare_calls = 0;
    way = (size + phase * later_size + (round->mischief == OTHER_WAY)) % 7;
    blend = round->mischief == OTHER_FUNCTION ? larger : lean;
    dot = phase && later_size % 2 ? gaps : products;
    for (int at = 0; at < pitch; at++) {
        picks[at] = size % 3 == 0 && !phase ? at : at * at % span;
        rows[at] = last_window + (size % 2 && !phase ? at * pitch : at * at * at % span * pitch + at % 3);
        ends[at] = size % 4 == 0 && at == 20 ? -1 : at;
    }
    if (round->mischief == UNEVEN_TABLES) {
        rows[9] = party->pool + 7 * pitch;
        picks[11] = 3;
        ends[13] = -1;
    }
}
