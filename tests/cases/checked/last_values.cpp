// An inner loop may assign values that are used after the outer one. In late calls it assigns only some, or none.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// expect: checked
#include "twists.h"

typedef unsigned long Word;
struct Last { Word word; double real; union { unsigned half; unsigned char bytes[4]; }; float small; };
enum { NEVER, SELDOM, ONLY_FIRST, SAME_VALUE, OTHER_PATH, ONE_BYTE, READ_LATE, COPIED, NO_TRIPS, LEFT_EARLY, TWISTS,
       ROUNDS = 8 };
enum { LOCAL, GLOBAL, POINTED, HOMES };
static Last global;

template <int variant> struct Test {
    static constexpr int twist = variant / HOMES, home = variant % HOMES;

    OPAQUE static Last walk(Last *pointed, Word *results, const Word *limits, int count, Word odd) {
        OWN_COPY(variant);
        Last local = *pointed, &last = home == LOCAL ? local : home == GLOBAL ? global : *pointed;
        Word before = 0;
        FOR(i, count) {
            Word x = churn(i), limit = limits[i];
            if (twist == READ_LATE && odd && x % 97 == 0) x += last.word;
            if (twist == COPIED && odd && x % 97 == 0) before = last.word;
            for (int left = twist == NO_TRIPS && !limit ? 0 : 20 + x % 20; left; left--) {
                x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u;
                if (x < limit) {
                    // Keeps the branch from becoming conditional moves, which read the old values.
                    asm volatile("");
                    last.word = twist == SAME_VALUE ? 7 : x, last.half = x >> 9;
                    last.real = (int)x, last.small = (short)x;
                } else if (twist == OTHER_PATH && x % 1024 < odd) last.half = x >> 20, last.real = left;
                else if (twist == ONE_BYTE && x % 1024 < odd) last.bytes[1] = x >> 20;
            }
            if (twist == LEFT_EARLY && odd && i > count / 2 && x % 97 == 0) break;
            results[i] = x;
        }
        results[0] += before;
        return last;
    }

    static void run(int work) {
        int count = work / ROUNDS / 2;
        Word *results = (Word *)calloc(count, 8), *limits = (Word *)calloc(count, 8);
        Last *pointed = (Last *)malloc(sizeof *pointed);
        FOR(round, ROUNDS) {
            bool is_odd = round > 3 && round % 2;
            FOR(i, count) {
                bool assigns = twist == ONLY_FIRST ? i == 0 : twist != NEVER && i % (100 * round + 1) == 50;
                limits[i] = !is_odd || assigns ? 3ul << 62 : 0;
            }
            global = *pointed = {7, 0.5 + round, {(unsigned)round}, 0.25};
            Last last = walk(pointed, results, limits, count, is_odd);
            printf("%d %lx %a %x %a ", variant, last.word, last.real, last.half, last.small);
            print_checksum(results, count * 8);
        }
    }
};

int main(int, char **argv) { run_twists<Test, TWISTS * HOMES>(argv); }
