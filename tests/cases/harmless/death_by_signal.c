// The program dies of a signal after its kernel has run.
// build: gcc -O2 -fcf-protection=full
// expect: accelerated
#include "../work.h"

int main(void) {
    work();
    raise(SIGTERM);
}
