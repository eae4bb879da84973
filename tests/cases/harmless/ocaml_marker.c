// The function that OCaml 5's code calls to grow a fiber marks a module as running on such stacks.
// build: gcc -O2 -rdynamic
// expect: says OCaml 5 code
#include "../work.h"

void caml_call_realloc_stack(void) {}

int main(void) { work(); }
