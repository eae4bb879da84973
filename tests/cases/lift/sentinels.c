// Inner loops that end at a sentinel, which is in the same place in each row until one row is cut short.
// expect: accelerated
// expect: uses escape(
#include "../work.h"

struct Entry { int key; double value; };
enum { LENGTH = 40 };

OPAQUE static void sums(int n, double *restrict out, const struct Entry *rows, const double *a) {
    FOR(i, n) FOR(j, n) {
        double sum = 0;
        for (const struct Entry *entry = rows + j * (LENGTH + 1); entry->key != -1; entry++) sum += entry->value / a[i];
        out[i * n + j] += sum;
    }
}

int main(int argc, char **argv) {
    struct Entry *rows = calloc(N * (LENGTH + 1), sizeof *rows);
    FOR(at, N * (LENGTH + 1)) rows[at] = (struct Entry){at % (LENGTH + 1) == LENGTH ? -1 : at, next_random()};
    double *a = random_doubles(N), *out = calloc(N * N, sizeof *out);
    REPEAT(120) sums(N + 1 - argc, out, rows, a), rows[50 * (LENGTH + 1) + 7].key = round == 100 ? -1 : rand();
    print_checksum(out, N * N * 8);
}
