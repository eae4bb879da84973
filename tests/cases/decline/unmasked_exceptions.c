// The program asks for a signal on division by zero.
// expect: says exceptions are unmasked
#include "../work.h"

int main(void) {
    feenableexcept(FE_DIVBYZERO);
    work();
}
