/* The data: making, resetting and reading it. */
#include <math.h>

#include "driver.h"

#define IS_FLOAT ((ELEMENT)0.5 != 0)

int pitch, window;
ELEMENT *shared_cells;
char *owners;

static ELEMENT *fresh;
static unsigned char *fresh_records;
static size_t record_bytes;
static struct { int count, *cells; } owned[2];
static int sentinel_cell;

static uint64_t next_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    return bits ^ bits >> 27;
}

size_t pool_bytes(void) { return ((4 * window + 1) * sizeof(ELEMENT) + PAGE - 1) / PAGE * PAGE; }

static void prepare_shared_cells(uint64_t *random) {
    bool by_parity = is("ownership", "parity"), has_processes = is("company", "fork") || is("company", "_Fork");
    int count = by_parity ? 2 * window : window;
    size_t bytes = count * sizeof(ELEMENT);
    shared_cells = map_pages(bytes, has_processes ? MAP_SHARED : MAP_PRIVATE);
    owners = map_pages(count, MAP_PRIVATE);
    sentinel_cell = number("sentinel");
    for (int me = 0; me < 2; me++) owned[me].cells = map_pages(count * sizeof(int), MAP_PRIVATE);
    for (int at = 0; at < count; at++) {
        int owner = sentinel_cell ? at > sentinel_cell : by_parity ? at % 2 : (int)(next_bits(random) >> 63);
        owners[at] = owner;
        owned[owner].cells[owned[owner].count++] = at;
    }
    size_t tail = (sentinel_cell * sizeof(ELEMENT) / PAGE + 1) * PAGE;
    if (!is("seal", "") && tail < bytes)
        REQUIRE(!mprotect((char *)shared_cells + tail, bytes - tail, is("seal", "writes") ? PROT_READ : PROT_NONE));
}

void prepare_cells(void) {
    uint64_t random = number("seed");
    pitch = number("pitch");
    window = pitch * pitch;
    fresh = map_pages(pool_bytes(), MAP_PRIVATE | MAP_POPULATE);
    for (int at = 0; at < 4 * window; at++) {
        double unit = (int64_t)(next_bits(&random) >> 11) * 0x1p-53;
        fresh[at] = IS_FLOAT ? unit * 3.5 - 1 : unit * 60 - 20;
    }
    record_bytes = number("records") * RECORD_BYTES;
    if (record_bytes) fresh_records = map_pages(record_bytes, MAP_PRIVATE | MAP_POPULATE);
    for (size_t at = 0; at < record_bytes; at += 8) *(uint64_t *)(fresh_records + at) = next_bits(&random);
    if (!is("ownership", "")) prepare_shared_cells(&random);
}

static ELEMENT *map_file(int file) {
    void *pages = mmap(NULL, pool_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(pages != MAP_FAILED);
    return pages;
}

struct party new_party(int me) {
    struct party party = {.me = me};
    if (number("mirror") || is("trap", "short_file")) {
        party.file = memfd_create("pool", 0);
        REQUIRE(party.file >= 0 && !ftruncate(party.file, pool_bytes()));
        party.pool = map_file(party.file);
    } else {
        party.pool = map_pages(pool_bytes(), MAP_PRIVATE | MAP_POPULATE);
    }
    party.mirror = number("mirror") ? map_file(party.file) : party.pool;
    if (record_bytes) party.records = map_pages(record_bytes, MAP_PRIVATE | MAP_POPULATE);
    return party;
}

enum { FRACTION_BITS = sizeof(ELEMENT) == 8 ? 52 : 23, SIGN_BIT = sizeof(ELEMENT) == 8 ? 63 : 31 };
#define FRACTION ((1ul << FRACTION_BITS) - 1)
#define EXPONENT (((1ul << SIGN_BIT) - 1) & ~FRACTION)
#define QUIET (1ul << (FRACTION_BITS - 1))

/* The bits of floats, without their signs. */
static const uint64_t NANS[] = {EXPONENT | QUIET, EXPONENT | QUIET | 1954, EXPONENT | 1954, EXPONENT | FRACTION,
                                EXPONENT | 1, EXPONENT | QUIET | QUIET >> 1};
static const uint64_t INFINITIES[] = {EXPONENT, EXPONENT, EXPONENT - 1, 0};
static const uint64_t DENORMALS[] = {1, FRACTION, QUIET | 5, FRACTION + 1, 0};

/* `gap` is the mean distance between them. */
static void scatter(ELEMENT *pool, const uint64_t *values, int count, uint64_t gap) {
    uint64_t random = count;
    for (long at = 0; gap;) {
        uint64_t choice = next_bits(&random);
        at += 1 + ((choice & 0xffff) * 2 * gap >> 16);
        if (at >= 4 * window) return;
        uint64_t bits = values[(choice >> 16 & 0xffff) * count >> 16] | choice >> 63 << SIGN_BIT;
        memcpy(pool + at, &bits, sizeof *pool);
    }
}
#define SCATTER(pool, values, gap) scatter(pool, values, sizeof values / sizeof *values, gap)

void reset_cells(const struct party *party, enum mischief mischief) {
    ELEMENT *pool = party->pool;
    memcpy(pool, fresh, pool_bytes());
    if (record_bytes) memcpy(party->records, fresh_records, record_bytes);
    for (int at = 0; at < owned[party->me].count; at++) shared_cells[owned[party->me].cells[at]] = fresh[at];
    if (sentinel_cell && party->me == 0) shared_cells[sentinel_cell] = SENTINEL;
    if (mischief == ODD_VALUES || number("early_outliers"))
        for (int at = 17 * pitch + 5; at < 4 * window; at += 3001) pool[at] = OUTLIER;
    if (mischief == ODD_VALUES && IS_FLOAT)
        for (int at = 17 * pitch + 1505; at < 4 * window; at += 6002) pool[at] = (ELEMENT)-NAN;
    if (mischief != NO_MISCHIEF || number("early_specials")) {
        SCATTER(pool, DENORMALS, number("denormal_gap"));
        SCATTER(pool, INFINITIES, number("infinity_gap"));
        SCATTER(pool, NANS, number("nan_gap"));
    }
}

static uint64_t mix(uint64_t sum, uint64_t word) { return ((sum << 23 | sum >> 41) ^ word) * 0x9e3779b97f4a7c15u; }

void note_bytes(const void *bytes, unsigned long length) {
    enum { LANES = 8 };
    uint64_t sums[LANES] = {0}, word;
    const unsigned char *next = bytes, *end = next + length;
    for (; end - next >= (long)sizeof sums; next += sizeof sums)
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            memcpy(&word, next + lane * sizeof word, sizeof word);
            sums[lane] = mix(sums[lane], word);
        }
    for (int lane = 0; lane < LANES; lane++) note(sums[lane]);
    while (next < end) note(*next++);
}

void note_cells(const struct party *party) {
    note_bytes(party->pool, pool_bytes());
    if (record_bytes) note_bytes(party->records, record_bytes);
    uint64_t sum = 0, word = 0;
    for (int at = 0; at < owned[party->me].count; at++) {
        memcpy(&word, shared_cells + owned[party->me].cells[at], sizeof(ELEMENT));
        sum = mix(sum, word);
    }
    note(sum);
}

/* Counts in the second party's cells, and gives how many did not hold what the pass before left there. */
long advance_foreign_cells(long passes) {
    ELEMENT expected = passes % 40, next = (passes + 1) % 40;
    long lost = 0;
    for (int at = 0; at < owned[1].count; at++) {
        volatile ELEMENT *cell = shared_cells + owned[1].cells[at];
        lost += *cell != expected;
        *cell = next;
    }
    return lost;
}
