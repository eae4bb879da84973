// Fields behind pointers are carried from one iteration to the next. Late calls put them where they are not expected.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// expect: checked
#include "twists.h"

typedef unsigned long Word __attribute__((may_alias, aligned(1)));
struct Iterator { Word index, step; };
struct Owner { Iterator *iterator; Word *total, *absent; const Word *salt; Iterator *spare; };

enum { SAME, OVERLAPPING, ON_CONSTANT, MOVED, SWAPPED, IN_FRAME, STORED_ON, BYTE_STORED_ON, READ, ACROSS_PAGES, TWO_VIEWS,
       ON_POINTER, ON_GLOBAL, IN_RESULTS, APPEARS, TWISTS, ROUNDS = 12, PAGE = 4096 };
static Word global;

template <int twist> struct Test {
    OPAQUE static void walk(Owner *self, Word *results, char *const *targets, int count, int rare) {
        OWN_COPY(twist);
        FOR(i, count) {
            unsigned long x = churn(self->iterator->index + *self->salt);
            self->iterator->index += self->iterator->step;
            *self->total += x;
            if (twist == SWAPPED && i == rare) {
                Iterator *other = self->spare;
                self->spare = self->iterator, self->iterator = other;
            }
            if (twist == STORED_ON) *(Word *)(targets[i == rare] + 8 * i) = x;
            if (twist == BYTE_STORED_ON) targets[i == rare][i] = x;
            if (twist == READ) x += *(Word *)(targets[i == rare] + 8 * i);
            if (twist == ON_POINTER) *(Iterator **)(targets[i == rare] + 8 * i) = self->spare;
            if (twist == ON_GLOBAL) global += 5;
            if (self->absent) ++*self->absent;
            results[i] = x;
        }
    }

    static void run(int work) {
        int count = work / ROUNDS, file = memfd_create("views", 0);
        if (ftruncate(file, PAGE)) abort();
        char *pages = (char *)mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *views[2];
        for (char *&view : views) view = (char *)mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        Word *results = (Word *)calloc(2 * count, 8), *words = (Word *)calloc(32, 8);
        Owner *self = (Owner *)malloc(sizeof *self);
        FOR(round, ROUNDS) {
            Iterator local, *usual = (Iterator *)words;
            *self = {usual, words + 8, nullptr, words + 12, (Iterator *)(words + 16)};
            bool is_odd = round > 4 && round % 2;
            int rare = is_odd ? count / 2 + round : -1;
            char *targets[2] = {(char *)(results + count), (char *)usual - 8 * rare};
            if (is_odd) switch (twist) {
                case SAME: self->total = &usual->index; break;
                case OVERLAPPING: self->total = (Word *)((char *)usual + round); break;
                case ON_CONSTANT: self->salt = round & 2 ? self->total : &usual->step; break;
                case MOVED: self->iterator = (Iterator *)(words + 16 + round); break;
                case IN_FRAME: self->iterator = &local; break;
                case BYTE_STORED_ON: targets[1] = (char *)usual + round - rare; break;
                case ACROSS_PAGES: self->iterator = (Iterator *)(pages + PAGE - round); break;
                case TWO_VIEWS: self->iterator = (Iterator *)views[0], self->salt = (Word *)views[1]; break;
                case ON_POINTER: targets[1] = (char *)&self->iterator - 8 * rare; break;
                case ON_GLOBAL: self->salt = &global; break;
                case IN_RESULTS: (round & 2 ? self->total : (Word *&)self->salt) = results + rare; break;
                case APPEARS: self->absent = round & 2 ? &usual->step : words + 30; break;
                default: break;
            }
            *self->spare = {77, 5}, *self->iterator = {(Word)round, 3};
            walk(self, results, targets, count, rare);
            printf("%d %lx %lx %lx ", twist, self->iterator->index, self->spare->index, *self->total);
            print_checksum(results, count * 8);
        }
    }
};

int main(int, char **argv) { run_twists<Test, TWISTS>(argv); }
