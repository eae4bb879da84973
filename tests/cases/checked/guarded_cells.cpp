// A field behind a pointer is read-only, unmapped or freed in late calls, or is reached as part of a whole object.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// expect: checked
#include "twists.h"

typedef unsigned long Word;
struct Tally { Word count, last, rest[62]; };
enum { READ_ONLY, UNMAPPED, NULL_POINTER, PAST_FILE, DIRTIED, DIRTIED_LATE, COPIED_OUT, CLEARED, FREED, REALLOCATED,
       WRITTEN_OUT, IS_ERRNO, TWISTS, ROUNDS = 12, PAGE = 4096 };
static volatile Word faults, progress;
static Word *volatile watched;

static void unprotect(int, siginfo_t *info, void *) {
    faults = faults + 1;
    for (progress = 0; watched[progress];) progress = progress + 1;
    if (mprotect((void *)((Word)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE)) abort();
}

template <int twist> struct Test {
    OPAQUE static void walk(Tally **tally, Word *results, int count, int first, int rare, size_t bytes, int file) {
        OWN_COPY(twist);
        FOR(i, count) {
            Word x = churn(i);
            if (twist == IS_ERRNO) {
                *(int *)*tally = 0;
                void *volatile block = malloc(i == rare ? -bytes : bytes);
                x += *(volatile int *)*tally;
                free(block);
            } else if (i >= first) (*tally)->count += 3, (*tally)->last = x;
            if (twist == COPIED_OUT) {
                Tally copy[2] = {};
                memcpy(copy, *tally + (i != rare), bytes);
                x += copy->count + copy->last;
            }
            if (twist == CLEARED) memset(*tally + (i != rare), 0, bytes);
            if (twist == FREED && i == rare) free(*tally), *tally = (Tally *)calloc(2, sizeof **tally);
            if (twist == REALLOCATED && i == rare) *tally = (Tally *)realloc(*tally, 1 << 20);
            if (twist == WRITTEN_OUT && write(file, *tally, 16) != 16) abort();
            results[i] = x | 1;
        }
    }

    static void run(int work) {
        int count = work / ROUNDS / (twist == WRITTEN_OUT ? 4 : 1), file = fileno(tmpfile());
        Word *results = watched = (Word *)calloc(count + 1, 8);
        struct sigaction action = {};
        action.sa_sigaction = unprotect, action.sa_flags = SA_SIGINFO;
        bool is_dirtied = twist == DIRTIED || twist == DIRTIED_LATE;
        if (is_dirtied) sigaction(SIGSEGV, &action, 0);
        FOR(round, ROUNDS) {
            bool is_odd = round > 4 && round % 2, is_guarded = is_odd && twist <= DIRTIED_LATE;
            Tally *tally = twist == IS_ERRNO ? (Tally *)&errno : (Tally *)calloc(2, sizeof *tally);
            int source = twist == PAST_FILE ? file : -1, access = twist == UNMAPPED ? PROT_NONE : PROT_READ;
            if (is_guarded) tally = (Tally *)mmap(0, PAGE, access, MAP_PRIVATE | (source < 0 ? MAP_ANONYMOUS : 0), source, 0);
            if (is_guarded && twist == NULL_POINTER) tally = nullptr;
            int first = !is_guarded || twist == DIRTIED ? round % 4 * 50 : is_dirtied ? count / 2 : count;
            memset(results, 0, count * 8);
            walk(&tally, results, count, first, is_odd ? count / 2 : -1, sizeof *tally, file);
            if (first < count && twist != IS_ERRNO) printf("%lx %lx ", tally->count, tally->last);
            printf("%d %lu %lu ", twist, faults, progress);
            print_checksum(results, count * 8);
        }
        for (off_t at = 0, bytes; (bytes = pread(file, results, count * 8, at)) > 0; at += bytes) print_checksum(results, bytes);
        signal(SIGSEGV, SIG_DFL);
    }
};

int main(int, char **argv) { run_twists<Test, TWISTS>(argv); }
