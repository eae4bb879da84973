// Inner loops find their arrays' addresses and strides in memory, where they change now and then, even amid a loop.
// build: gcc -O0
// build: gcc -O2 -fno-strict-aliasing
// build: clang -O0
// build: clang -O1 -fno-strict-aliasing
// expect: checked
#include "twists.h"

typedef unsigned long Word;
struct View { char *data; long offset, stride; };

enum { BASE_BETWEEN, BASE_AMID, STRIDE_AMID, THERE_AND_BACK, BY_POINTER, BY_POINTER_AND_BACK, BY_OWN_STREAM, OWN_VIEW,
       BY_EARLIER_ITERATION, STORING_AMID, EMPTY, TWISTS, WIDTH = 48, ROUNDS = 4 };

template <int twist> struct Test {
    OPAQUE static void walk(View *views, Word *results, Word *rows, Word *table, int count) {
        OWN_COPY(twist);
        Word scratch[WIDTH];
        for (long i = 0; i < count; i++) {
            Word x = churn(i);
            bool is_rare = i > count / 2 && x % 499 == 0;
            // What a recent iteration has written, and so must not be read unnoticed.
            char *recent = (char *)(results + i - WIDTH);
            View *view = twist >= BY_POINTER && twist <= BY_EARLIER_ITERATION ? views + i : views;
            char *data = view->data, **targets[2] = {(char **)scratch, &view->data}, **target = targets[is_rare];
            long stride = 8, at = is_rare ? WIDTH / 3 : -9, width = WIDTH;
            Word *row = rows + i % 64 * WIDTH;
            if (twist == BASE_BETWEEN && is_rare) view->data = recent;
            if (twist == OWN_VIEW && is_rare) view->data = recent;
            if (twist == BY_EARLIER_ITERATION && is_rare) views[i + 2].data = recent;
            if (twist == EMPTY && is_rare) view = nullptr, width = 0;
            if (twist == BY_OWN_STREAM) row = is_rare ? (Word *)view : scratch;
            for (long k = 0; k < width; k++) {
                if (twist == BASE_AMID || twist == THERE_AND_BACK) data = k == at ? recent : data;
                if (twist == THERE_AND_BACK) data = k == at + 3 ? (char *)table : data;
                if (twist == STRIDE_AMID && k == at) stride = (recent - data) / WIDTH & -8;
                if (twist == BY_POINTER) *target = k < WIDTH / 2 ? data : recent;
                if (twist == BY_POINTER_AND_BACK) *target = k == WIDTH / 2 ? recent : data;
                if (twist == BY_OWN_STREAM) row[k] = k % 3 ? 8 : (Word)(k ? (char *)table : recent);
                if (twist == STORING_AMID) {
                    if (k == at) row = (Word *)recent;
                    row[k] = x;
                } else if (twist == BASE_AMID || twist == THERE_AND_BACK) x = x * 7 + ((Word *)data)[k];
                else if (twist == STRIDE_AMID) x = x * 7 + *(Word *)(data + k * stride);
                else x = x * 7 + ((Word *)(view->data + view->offset))[k];
            }
            if (twist == BASE_BETWEEN && is_rare) view->data = data;
            results[i] = x;
        }
    }

    static void run(int work) {
        int count = work / ROUNDS / 2;
        Word *table = (Word *)calloc(2 * WIDTH + count + 64 * WIDTH, 8), *results = table + 2 * WIDTH;
        View *views = (View *)calloc(count + WIDTH, sizeof *views);
        FOR(k, 2 * WIDTH) table[k] = churn(k);
        FOR(round, ROUNDS) {
            FOR(i, count) views[i] = {(char *)table, 8 * (round % 2), 8}, results[i] = round;
            walk(views, results, results + count, table, count);
            print_checksum(results, (count + 64 * WIDTH) * 8);
        }
    }
};

int main(int, char **argv) { run_twists<Test, TWISTS>(argv); }
