/* A call that waits for the sandbox's supervisor can be interrupted by a signal, before any of it has happened.
 * Programs do not expect that of these calls, so they are made again. */

#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY(name, parameters, arguments) \
    EXPORT int name parameters { return TEMP_FAILURE_RETRY(REAL(name) arguments); }

RETRY(connect, (int socket, __CONST_SOCKADDR_ARG to, socklen_t size), (socket, to, size))
RETRY(bind, (int socket, __CONST_SOCKADDR_ARG at, socklen_t size), (socket, at, size))
RETRY(listen, (int socket, int backlog), (socket, backlog))
RETRY(kill, (pid_t process, int signal), (process, signal))
RETRY(sched_getaffinity, (pid_t process, size_t size, cpu_set_t *set), (process, size, set))
RETRY(mkdir, (const char *path, mode_t mode), (path, mode))
RETRY(rmdir, (const char *path), (path))
RETRY(unlink, (const char *path), (path))
RETRY(unlinkat, (int folder, const char *path, int flags), (folder, path, flags))
RETRY(rename, (const char *from, const char *to), (from, to))
RETRY(link, (const char *from, const char *to), (from, to))
RETRY(chmod, (const char *path, mode_t mode), (path, mode))
RETRY(utimensat, (int folder, const char *path, const struct timespec times[2], int flags), (folder, path, times, flags))

/* SQLite would keep a lock for good whose release was interrupted. */
#define RETRY_LOCK(name)                                                                                      \
    EXPORT int name(int file, int command, ...) {                                                             \
        va_list rest;                                                                                         \
        va_start(rest, command);                                                                              \
        void *argument = va_arg(rest, void *);                                                                \
        va_end(rest);                                                                                         \
        if (command != F_SETLK && command != F_OFD_SETLK) return REAL(fcntl)(file, command, argument);        \
        return TEMP_FAILURE_RETRY(REAL(fcntl)(file, command, argument));                                      \
    }

RETRY_LOCK(fcntl)
RETRY_LOCK(fcntl64)
