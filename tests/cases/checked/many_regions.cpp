// One access jumps between several regions. They outnumber its spare windows, overlap, or hold a recent result.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// expect: checked
#include "twists.h"

typedef unsigned long Word;
enum { FEW, MANY, OVERLAPPING, READS_RECENT, STORES_ON_SOURCE, STORES_TWICE, BETWEEN_SOURCES, ROWS, ROWS_ON_RECENT,
       READS_OWN, TWISTS, ROUNDS = 6, MOST_BANDS = 11, WIDTH = 8 };

template <int twist> struct Test {
    static constexpr long width = twist == ROWS || twist == ROWS_ON_RECENT ? WIDTH : 1;

    OPAQUE static void blend(Word *const *to, Word *const *from, long bands, long count, long width, long is_late) {
        OWN_COPY(twist);
        for (long i = 0; i < count; i++) {
            Word x = churn(i + from[0][i]);
            long odd_band = is_late && x % 701 == 0 ? (x >> 32) % bands : -1;
            for (long band = 0; band < bands; band++) {
                long pick = band + (band == odd_band) * MOST_BANDS;
                const Word *source = from[pick] + i * Test::width;
                Word *target = to[pick] + i * Test::width;
                if (Test::width == 1) *target = x = x * 7 + *source;
                else for (long k = 0; k < width; k++) target[k] = x = x * 7 + source[k];
            }
        }
    }

    static void run(int work) {
        long count = work / ROUNDS / 2, size = (count + 64) * width, words = (2 * MOST_BANDS + 1) * size;
        Word *all = (Word *)malloc(words * 8), *to[2 * MOST_BANDS], *from[2 * MOST_BANDS];
        FOR(k, words) all[k] = k * 0x9e3779b97f4a7c15u;
        FOR(round, ROUNDS) {
            long bands = twist == MANY ? 6 + round : 4;
            bool is_late = round >= ROUNDS / 2;
            FOR(band, MOST_BANDS) {
                from[band] = all + (twist == BETWEEN_SOURCES ? 2 * band : band) * size + 32;
                to[band] = twist == BETWEEN_SOURCES ? from[band] + size : from[band] + MOST_BANDS * size;
            }
            if (twist == OVERLAPPING && is_late) from[2] = from[1] + 9, to[3] = to[1] + count - 3, to[2] = to[0] + count / 2;
            if (twist == READS_OWN) from[2] = to[0], from[3] = to[3];
            FOR(band, MOST_BANDS) {
                Word *&source = from[MOST_BANDS + band] = from[band], *&target = to[MOST_BANDS + band] = to[band];
                long other = (band + round) % bands;
                if (twist == READS_RECENT || twist == ROWS_ON_RECENT || twist >= BETWEEN_SOURCES) source = to[other] - 2;
                if (twist == STORES_ON_SOURCE || twist == MANY) target = from[other] + 5;
                if (twist == STORES_TWICE || twist == ROWS) target = to[other] + (band % 2 ? 5 : -5);
            }
            blend(to, from, bands, count, width, is_late);
        }
        print_checksum(all, words * 8);
    }
};

int main(int, char **argv) { run_twists<Test, TWISTS>(argv); }
