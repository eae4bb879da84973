/* Computes between the lines that it reads, and answers each. After "spin" it computes for ever. */
#include "../cases/work.h"

int main(void) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N), *spare = random_doubles(N * N);
    printf("terminal: %d %d %d\n", isatty(0), isatty(1), tcgetpgrp(0) == getpgrp());
    fflush(stdout);
    for (char line[80]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        double *c = compute(a, b);
        print_checksum(c, N * N * sizeof *c);
        free(c);
        fflush(stdout);
        while (!strcmp(line, "spin\n")) product(N, spare, a, b);
    }
}
