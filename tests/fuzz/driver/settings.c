/* The settings, and other small services. */
#include "driver.h"

static char **settings;

void read_settings(char **arguments) { settings = arguments + 1; }

static const char *text(const char *name) {
    size_t length = strlen(name);
    for (char **setting = settings; *setting; setting++)
        if (!strncmp(*setting, name, length) && (*setting)[length] == '=') return *setting + length + 1;
    return "";
}

/* Zero if it is not set. */
long number(const char *name) { return atol(text(name)); }

bool is(const char *name, const char *value) { return !strcmp(text(name), value); }

void *map_pages(size_t bytes, int sharing) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    return pages;
}

/* Unbuffered, so that the output shows how far a program came. */
void say(const char *what, uint64_t value) {
    char line[100];
    int length = snprintf(line, sizeof line, "%s: %016lx\n", what, value);
    REQUIRE(write(STDOUT_FILENO, line, length) == length);
}
