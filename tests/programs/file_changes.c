/* Changes files by the less usual system calls. Each step fails unless the run starts from what the test has set up. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static long size_of(const char *path) {
    struct stat about;
    return stat(path, &about) ? -1 : about.st_size;
}

static void *create_many(void *prefix) {
    for (int number = 0; number < 100; number++) {
        char name[32];
        sprintf(name, "made/%s%d", (char *)prefix, number);
        int file = open(name, O_WRONLY | O_CREAT | O_EXCL, 0644);
        assert(file >= 0 && write(file, name, strlen(name)) > 0 && !close(file));
    }
    return NULL;
}

int main(void) {
    assert(!mkdir("made", 0755));
    int folder = open("made", O_PATH);

    struct open_how how = {.flags = O_WRONLY | O_CREAT | O_EXCL, .mode = 0644};
    assert(syscall(SYS_openat2, folder, "../made/./by openat2", &how, sizeof how) >= 0);

    char by_proc[32];
    sprintf(by_proc, "/proc/self/fd/%d", open(".", O_TMPFILE | O_WRONLY, 0644));
    assert(!linkat(AT_FDCWD, by_proc, folder, "was nameless", AT_SYMLINK_FOLLOW));

    sprintf(by_proc, "/dev/fd/%d", open("reopened", O_RDONLY));
    assert(size_of("reopened") == 2 && write(open(by_proc, O_WRONLY | O_APPEND), "+", 1) == 1);

    char *mapped = mmap(NULL, 2, PROT_WRITE, MAP_SHARED, open("mapped", O_RDWR), 0);
    assert(mapped[0]++ == '1');

    assert(size_of("cut") == 2 && !truncate("cut", 1L << 40));
    assert(size_of("left/one") == 2 && !renameat2(AT_FDCWD, "left", AT_FDCWD, "right", RENAME_EXCHANGE));

    struct sockaddr_un address = {AF_UNIX, "socket"};
    assert(!bind(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address));
    assert(!mkfifoat(folder, "pipe", 0644));

    /* A name that ends with its page, and one that is not there at all. */
    char *pages = mmap(NULL, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + 4096, 4096);
    assert(!mkdir(strcpy(pages + 4096 - sizeof "edge", "edge"), 0755) && mkdir(pages + 4096, 0755));

    pthread_t other;
    pthread_create(&other, NULL, create_many, "a");
    create_many("b");
    pthread_join(other, NULL);
}
