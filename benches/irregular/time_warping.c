/* Finds the recording that is most like a query, by dynamic time warping. The recordings differ in length.
   Shows: a linked list walk, scratch on the heap, memcpy, a minimum with its position. */
#include <math.h>
#include "common.h"

struct recording {
    struct recording *next;
    int number, length;
    float *samples;
};

static struct recording *random_recording(int number, int length, struct recording *next) {
    struct recording *recording = malloc(sizeof *recording);
    *recording = (struct recording){next, number, length, random_floats(length)};
    return recording;
}

static inline float least(float a, float b) { return a < b ? a : b; }

/* `rows` has room for two rows of costs. */
static float warped_distance(const struct recording *query, const struct recording *other, float *rows) {
    int width = query->length + 1;
    float *above = rows, *row = rows + width;
    above[0] = 0;
    for (int j = 1; j < width; j++) above[j] = INFINITY;
    for (int i = 0; i < other->length; i++) {
        row[0] = INFINITY;
        for (int j = 1; j < width; j++) {
            float gap = other->samples[i] - query->samples[j - 1];
            row[j] = gap * gap + least(least(above[j - 1], above[j]), row[j - 1]);
        }
        memcpy(above, row, width * sizeof *row);
    }
    return above[width - 1] / (query->length + other->length);
}

int main(int argc, char **argv) {
    int n = scaled(argc, argv, 10000), nearest = -1;
    struct recording *query = random_recording(-1, opaque(400), NULL), *library = NULL;
    for (int i = 0; i < n; i++) library = random_recording(i, 200 + (int)(400 * next_random()), library);
    float *distances = malloc(n * sizeof *distances), best = INFINITY;
#ifdef _OPENMP
#pragma omp parallel
#pragma omp single
    for (struct recording *at = library; at; at = at->next)
#pragma omp task firstprivate(at)
    {
        float rows[2 * (query->length + 1)];
        distances[at->number] = warped_distance(query, at, rows);
    }
    for (int i = 0; i < n; i++)
        if (distances[i] < best) {
            best = distances[i];
            nearest = i;
        }
#else
    float *rows = malloc(2 * (query->length + 1) * sizeof *rows);
    for (struct recording *at = library; at; at = at->next) {
        float distance = distances[at->number] = warped_distance(query, at, rows);
        if (distance < best) {
            best = distance;
            nearest = at->number;
        }
    }
#endif
    printf("recording %d, at %.9g\n", nearest, best);
    print_checksum(distances, n * sizeof *distances);
}
