// AddressSanitizer wants to be the first library.
// build: gcc -O2 -fsanitize=address
// expect: says sanitiser
#include "../work.h"

const char *__asan_default_options(void) { return "detect_leaks=0"; }

int main(void) { work(); }
