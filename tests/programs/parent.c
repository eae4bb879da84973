/* Starts a program in every way that the C library has. Arguments: a change to make to itself first, the program, and
 * one argument for it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define IN_CHILD(start) do { if (!vfork()) start, _exit(99); reap(#start); } while (0)

static void reap(const char *way) {
    int status;
    wait(&status);
    printf("%.12s: %d\n", way, status);
}

int main(int argc, char **argv) {
    char *path = argv[2], *list[] = {path, argv[3], NULL}, line[500];
    setvbuf(stdout, NULL, _IONBF, 0);
    if (!strcmp(argv[1], "user") && setuid(65534)) return 1;
    if (!strcmp(argv[1], "root") && (chroot("jail") || chdir("/"))) return 1;
    if (!strcmp(argv[1], "cache") && system("rm -rf cache")) return 1;
    if (!strcmp(argv[1], "daemon")) {
        /* The launcher is gone once the first process has been waited for by whoever started both. */
        if (fork()) return 0;
        while (access("reaped", F_OK)) usleep(1000);
    }
    pid_t child;
    IN_CHILD(execv(path, list));
    IN_CHILD(execve(path, list, environ));
    IN_CHILD(execvp(path, list));
    IN_CHILD(execvpe(path, list, environ));
    IN_CHILD(execl(path, path, argv[3], NULL));
    IN_CHILD(execlp(path, path, argv[3], "2", "3", "4", "5", "6", NULL));
    IN_CHILD(execle(path, path, argv[3], "2", "3", "4", NULL, environ));
    IN_CHILD(fexecve(open(path, O_RDONLY), list, environ));
    IN_CHILD(execveat(open(".", O_PATH), path, list, environ, 0));
    printf("missing: %d %m\n", execl("./missing", "missing", NULL));
    if (!posix_spawn(&child, path, NULL, NULL, list, environ)) reap("posix_spawn");
    if (!posix_spawnp(&child, path, NULL, NULL, list, environ)) reap("posix_spawnp");
    snprintf(line, sizeof line, "%s %s", path, argv[3]);
    for (FILE *pipe = popen(line, "r"); fgets(line, sizeof line, pipe) || pclose(pipe) * 0;) fputs(line, stdout);
    snprintf(line, sizeof line, "%s %s", path, argv[3]);
    printf("system: %d\n", system(line));
}
