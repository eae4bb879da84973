// A list whose head is on the stack and whose nodes are allocated, in a callee that copies its frame pointer.
// build: gcc -O2
// build: gcc -O0
// expect: checked
#include <list>
#include "churn.h"

OPAQUE static unsigned long fold(unsigned long x) {
    std::list<unsigned long> values;
    for (int left = 1 + x % 6; left; left--) values.push_front(x = x * 5 + 1);
    for (unsigned long value : values) x = x * 3 + value;
    return x;
}

int main() {
    static unsigned long results[300000];
    FOR(i, 300000) results[i] = fold(churn(i));
    print_checksum(results, sizeof results);
}
