/* Fisher's exact test for each of many genetic variants, in extended precision because the tails are tiny.
   Shows: long double, x87 code in libm, indexing through a table, an inner loop that ends on data, a count. */
#include <math.h>
#include "common.h"

static long double *log_factorial;

static long double log_choose(int n, int k) { return log_factorial[n] - log_factorial[k] - log_factorial[n - k]; }

/* The chance that at least `observed` of the carriers are among the cases. */
static long double upper_tail(int cases, int controls, int carriers, int observed) {
    long double tail = 0, all = log_choose(cases + controls, carriers);
    for (int k = observed; k <= carriers && k <= cases; k++) {
        long double term = expl(log_choose(cases, k) + log_choose(controls, carriers - k) - all);
        tail += term;
        if (term < 1e-19L * tail) break;
    }
    return tail;
}

int main(int argc, char **argv) {
    int variants = scaled(argc, argv, 320000), cases = opaque(4000), controls = opaque(6000), significant = 0;
    log_factorial = calloc(cases + controls + 1, sizeof *log_factorial);
    for (int k = 2; k <= cases + controls; k++) log_factorial[k] = log_factorial[k - 1] + logl(k);
    int *carriers = random_ints(variants, 2000), *observed = malloc(variants * sizeof *observed);
    for (int i = 0; i < variants; i++) observed[i] = (int)(carriers[i] * (0.36 + 0.1 * next_random()));
    double *score = malloc(variants * sizeof *score);
#pragma omp parallel for schedule(dynamic, 256) reduction(+ : significant)
    for (int i = 0; i < variants; i++) {
        long double p = upper_tail(cases, controls, carriers[i], observed[i]);
        score[i] = (double)-log10l(p);
        if (p < 1e-6L) significant++;
    }
    printf("%d significant\n", significant);
    print_checksum(score, variants * sizeof *score);
}
