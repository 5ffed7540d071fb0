/* Gives Killpoint's variables to a child that is started with an environment of its own, as an MCP server is.
 * Without them it would still be in the sandbox, but off the clock, and it would not trust the world's certificates.
 *
 * KILLPOINT_INHERIT has a line NAME=VALUE for each. A variable that the child is given stays as it is. */

#include "preload.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 32 };

static char *inherited[MOST];
static int count;

/* Found ahead, since the child of a process with threads must not take the loader's lock. */
static __typeof__(&execve) real_execve;
static __typeof__(&execvpe) real_execvpe;

/* Copies, since an app may empty its environment or write its title over it. */
void attach_inheritance(void) {
    real_execve = REAL(execve), real_execvpe = REAL(execvpe);
    const char *given = getenv("KILLPOINT_INHERIT");
    char *lines = given ? strdup(given) : NULL;
    count = lines && asprintf(&inherited[0], "KILLPOINT_INHERIT=%s", given) > 0;
    while (count && count < MOST && lines) inherited[count++] = strsep(&lines, "\n");
}

static size_t length(char *const *variables) {
    size_t size = 0;
    while (variables && variables[size]) size++;
    return size;
}

/* It allocates nothing, since it may run after `vfork`. */
static char *const *complete(char *const *given, char **room) {
    size_t own = length(given), size = own;
    for (size_t at = 0; at < own; at++) room[at] = given[at];
    for (int each = 0; each < count; each++) {
        size_t name = strcspn(inherited[each], "=") + 1, at = 0;
        while (at < own && strncmp(given[at], inherited[each], name)) at++;
        if (at == own) room[size++] = inherited[each];
    }
    room[size] = NULL;
    return room;
}

#define COMPLETED(given) complete(given, alloca((length(given) + MOST + 1) * sizeof(char *)))

EXPORT int execve(const char *path, char *const words[], char *const given[]) {
    return (real_execve ?: REAL(execve))(path, words, COMPLETED(given));
}

EXPORT int execvpe(const char *name, char *const words[], char *const given[]) {
    return (real_execvpe ?: REAL(execvpe))(name, words, COMPLETED(given));
}

EXPORT int execv(const char *path, char *const words[]) { return execve(path, words, environ); }

EXPORT int execvp(const char *name, char *const words[]) { return execvpe(name, words, environ); }

#define WRAP_SPAWN(name)                                                                          \
    EXPORT int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,    \
                    const posix_spawnattr_t *options, char *const words[], char *const given[]) { \
        return REAL(name)(child, path, actions, options, words, COMPLETED(given));                \
    }

WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)
