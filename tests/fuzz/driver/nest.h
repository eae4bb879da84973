/* What a generated nest and the driver know of each other. ELEMENT is defined on the command line. */
#ifdef __cplusplus
struct Failure { int at; };
extern "C" {
#endif

struct state { int last; ELEMENT best; long count; };
struct record;

/* `a` to `d` are the caller's alone. Of `e`, the nest may touch only the cells whose `owner` is `me`. */
void nest(struct state *state, int n, ELEMENT *a, ELEMENT *b, ELEMENT *c, ELEMENT *d, int pitch, ELEMENT s,
          ELEMENT *result, ELEMENT *e, const char *owner, int me, struct record *records);

/* These make a value part of the program's output. */
void note(long value);
void note_element(ELEMENT value);
void note_bytes(const void *bytes, unsigned long length);
void note_bytes_before(const void *end, unsigned long length);
void note_state(const struct state *state);
__attribute__((cold)) void note_cold(long value);
/* The same, with a call into the C library that no kernel can follow. */
void note_aside(int value);

/* Both leave if `at` is positive: by `longjmp`, and by throwing a `Failure`. */
void leap(void *jump_buffer, int at);
void fail(int at);

/* The driver changes these between calls, and `rare` does so in mid-nest. */
extern int way, picks[], ends[];
extern ELEMENT *rows[], (*blend)(ELEMENT, ELEMENT), (*dot)(int, const ELEMENT *, const ELEMENT *);
void rare(int at);

static inline ELEMENT by_way(ELEMENT x, ELEMENT y) {
    switch (way) {
    case 0: return x + y;
    case 1: return x * y;
    case 2: return y - x;
    case 3: return x;
    case 4: return y * 3;
    case 5: return x - 1;
    }
    return y;
}

#ifdef __cplusplus
}
#endif
