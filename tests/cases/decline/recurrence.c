// Nothing can run at the same time.
// expect: says needs the result of the one before
#include "../work.h"

int main(void) {
    double *a = random_doubles(1000000), x = 0;
    REPEAT(40) FOR(i, 1000000) a[i] = x = x / 3 + a[i];
    printf("%a\n", x);
}
