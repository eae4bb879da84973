/* Runs a test once for each of its twists, or only for the one that the argument names. A loop that has met one twist is
   planned more warily, and a process may lose only so much time. So each has its own copy of the code, and a process. */
#include "churn.h"

/* Keeps the compiler from merging the copies. */
#define OWN_COPY(twist) asm volatile("" : : "i"(twist))

template <template <int> class Test, int count> static void run_twists(char **argv) {
    if constexpr (count > 0) {
        run_twists<Test, count - 1>(argv);
        if (argv[1] && atoi(argv[1]) != count - 1) return;
        // The first lasts long enough for checks under any settings. The others need tiny chunks to be asked for.
        if (!fork()) Test<count - 1>::run(argv[1] || count == 1 ? items : items / 8), exit(0);
        int status;
        if (wait(&status) < 0 || status) abort();
    }
}
