// Many calls that are too small, from a loop that cannot be lifted.
// expect: says too small
#include "../work.h"

int main(int argc, char **argv) {
    double *c = calloc(100, 8), *a = random_doubles(200), *b = random_doubles(100);
    FOR(t, 500000) product(7 + argc, c, a + lrand48() % 100, b);
    print_checksum(c, 800);
}
