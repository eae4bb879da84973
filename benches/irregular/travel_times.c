/* The time from each depot to all junctions of a road network, by Dijkstra's method.
   Shows: malloc in each iteration, memset, indexing through tables, loops that end on data, an integer sum. */
#include "common.h"

enum { EXITS = 4 };

struct road {
    int to;
    unsigned minutes;
};

struct queue {
    struct road *heap;
    int size;
};

static void push(struct queue *queue, struct road entry) {
    int at = queue->size++;
    for (; at > 0 && queue->heap[(at - 1) / 2].minutes > entry.minutes; at = (at - 1) / 2)
        queue->heap[at] = queue->heap[(at - 1) / 2];
    queue->heap[at] = entry;
}

static struct road pop(struct queue *queue) {
    struct road *heap = queue->heap, first = heap[0], last = heap[--queue->size];
    int at = 0;
    for (int child = 1; child < queue->size; at = child, child = 2 * at + 1) {
        if (child + 1 < queue->size && heap[child + 1].minutes < heap[child].minutes) child++;
        if (last.minutes <= heap[child].minutes) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static long total_minutes(const struct road *roads, int junctions, int depot) {
    unsigned *best = malloc(junctions * sizeof *best);
    struct queue queue = {malloc(EXITS * junctions * sizeof *queue.heap), 0};
    long total = 0;
    memset(best, 0xff, junctions * sizeof *best);
    best[depot] = 0;
    push(&queue, (struct road){depot, 0});
    while (queue.size > 0) {
        struct road here = pop(&queue);
        if (here.minutes > best[here.to]) continue;
        total += here.minutes;
        for (int k = 0; k < EXITS; k++) {
            struct road road = roads[EXITS * here.to + k];
            road.minutes += here.minutes;
            if (road.minutes < best[road.to]) {
                best[road.to] = road.minutes;
                push(&queue, road);
            }
        }
    }
    free(queue.heap);
    free(best);
    return total;
}

int main(int argc, char **argv) {
    int n = scaled(argc, argv, 5000), side = opaque(80), junctions = side * side;
    struct road *roads = malloc(EXITS * junctions * sizeof *roads);
    int steps[EXITS] = {1, side, junctions - 1, junctions - side};
    for (int k = 0; k < EXITS * junctions; k++)
        roads[k] = (struct road){(k / EXITS + steps[k % EXITS]) % junctions, 1 + (unsigned)(30 * next_random())};
    int *depots = random_ints(n, junctions);
    long *totals = malloc(n * sizeof *totals), overall = 0;
#pragma omp parallel for schedule(dynamic, 4) reduction(+ : overall)
    for (int i = 0; i < n; i++) {
        totals[i] = total_minutes(roads, junctions, depots[i]);
        overall += totals[i];
    }
    printf("%ld minutes\n", overall);
    print_checksum(totals, n * sizeof *totals);
}
