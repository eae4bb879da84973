/* The ranks of pages for a reader whose home page moves now and then, by power iteration.
   Shows: sparse rows, a floating-point total, a loop called thousands of times for about half a millisecond. */
#include <math.h>
#include "common.h"

/* The links into page p come from the pages source[first[p]] to source[first[p + 1] - 1]. */
struct web {
    int pages, *first, *source;
    double *weight;
};

static struct web random_web(int pages, int most_links) {
    struct web web = {.pages = pages, .first = calloc(pages + 1, sizeof(int))};
    for (int page = 0; page < pages; page++)
        web.first[page + 1] = web.first[page] + 1 + (int)(next_random() * most_links);
    int links = web.first[pages], *outgoing = calloc(pages, sizeof *outgoing);
    web.source = random_ints(links, pages);
    web.weight = malloc(links * sizeof *web.weight);
    for (int link = 0; link < links; link++) outgoing[web.source[link]]++;
    for (int link = 0; link < links; link++) web.weight[link] = 1.0 / outgoing[web.source[link]];
    free(outgoing);
    return web;
}

/* Returns how much the ranks changed. */
static double follow_links(const struct web *web, int home, const double *rank, double *next) {
    double change = 0;
#pragma omp parallel for reduction(+ : change)
    for (int page = 0; page < web->pages; page++) {
        double sum = 0;
        for (int link = web->first[page]; link < web->first[page + 1]; link++)
            sum += web->weight[link] * rank[web->source[link]];
        next[page] = 0.85 * sum + (page == home ? 0.15 : 0);
        change += fabs(next[page] - rank[page]);
    }
    return change;
}

int main(int argc, char **argv) {
    int steps = scaled(argc, argv, 4000), pages = opaque(30000);
    struct web web = random_web(pages, 60);
    double *rank = malloc(pages * sizeof *rank), *next = malloc(pages * sizeof *next);
    double *changes = malloc(steps * sizeof *changes);
    for (int page = 0; page < pages; page++) rank[page] = 1.0 / pages;
    for (int step = 0; step < steps; step++) {
        changes[step] = follow_links(&web, step / 20 % pages, rank, next);
        double *old = rank;
        rank = next;
        next = old;
    }
    print_checksum(rank, pages * sizeof *rank);
    print_checksum(changes, steps * sizeof *changes);
}
