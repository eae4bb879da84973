// Now and then an iteration adds up the rows before it, whose last ones are being committed while it copies them.
#include "../cases/checked/churn.h"

enum { ROW = 64, BACK = 300, ROWS = 20000 };

OPAQUE static unsigned long sum(const unsigned long *words, long count) {
    unsigned long total = 0;
    for (long at = 0; at < count; at++) total += words[at];
    return total;
}

int main(void) {
    unsigned long (*rows)[ROW / 8] = calloc(BACK + ROWS, ROW);
    REPEAT(12) {
        for (int i = BACK; i < BACK + ROWS; i++) {
            unsigned long x = churn(i + round);
            int back = x % 400 ? 0 : BACK;
            rows[i][x % 8] = churn(x + sum(rows[i - back], (back + 1) * (ROW / 8)));
        }
        print_checksum(rows, (BACK + ROWS) * ROW);
    }
}
