// Iterations that throw, fault, divide by zero or make a system call, and a loop that ends on data.
// build: gcc -O2
// build: clang -O2
// expect: checked
#include <csetjmp>
#include "churn.h"

static sigjmp_buf recovery;
static unsigned long results[400000], faults;
static volatile int next;

OPAQUE static unsigned long risk(unsigned long x) {
    if (x % 9001 == 0) throw x;
    if (x % 9007 == 0) x += *(volatile int *)(x % 9007);
    if (x % 9011 == 0) x += getppid() == 0;
    return x / (x % 9013);
}

int main() {
    struct sigaction action = {};
    action.sa_handler = [](int signal) { faults = faults * 31 + signal + next++, siglongjmp(recovery, 1); };
    sigaction(SIGSEGV, &action, nullptr), sigaction(SIGFPE, &action, nullptr);
    sigsetjmp(recovery, 1);
    for (; next < items || churn(next) % 1000; next++) {
        try {
            results[next] = risk(churn(next));
        } catch (unsigned long thrown) {
            results[next] = ~thrown;
        }
    }
    printf("%d %lx\n", next, faults), print_checksum(results, sizeof results);
}
