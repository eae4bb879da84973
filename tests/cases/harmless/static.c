// No library can be loaded into it.
// build: gcc -O2 -static
// build: gcc -O2 -static-pie
// expect: says statically linked
#include "../work.h"

int main(void) { work(); }
