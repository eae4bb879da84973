// Each iteration writes to a file, and the next reads that through a private mapping.
// build: gcc -O2
// expect: same
#include "churn.h"

int main(void) {
    int count = items / 30, file = fileno(tmpfile());
    unsigned long x = 0, sum = 0;
    FOR(i, count + 1) write(file, &x, sizeof x);
    const volatile unsigned long *words = mmap(NULL, (count + 1) * sizeof x, PROT_READ, MAP_PRIVATE, file, 0);
    lseek(file, sizeof x, SEEK_SET);
    FOR(i, count) {
        x = i;
        FOR(k, 30) x = churn(x);
        sum += words[i], write(file, &x, sizeof x);
    }
    printf("%lx\n", sum);
}
