// Pointer chasing.
// expect: says linked list
// expect: reason_code pointer_chasing
#include "../work.h"

struct node { struct node *next; double value; };

int main(void) {
    struct node *nodes = calloc(5000, sizeof *nodes);
    FOR(i, 4999) nodes[i * 7 % 5000].next = &nodes[(i + 1) * 7 % 5000];
    REPEAT(20000) for (struct node *at = nodes; at; at = at->next) at->value = at->value * 0.5 + 1;
    printf("%a\n", nodes[7].value);
}
