/* A call that waits for the sandbox's supervisor can be interrupted by a signal, before any of it has happened.
 * Programs do not expect that of these calls, so they are made again. */

#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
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
RETRY(mkdir, (const char *path, mode_t mode), (path, mode))
RETRY(rmdir, (const char *path), (path))
RETRY(unlink, (const char *path), (path))
RETRY(unlinkat, (int folder, const char *path, int flags), (folder, path, flags))
RETRY(rename, (const char *from, const char *to), (from, to))
RETRY(link, (const char *from, const char *to), (from, to))
RETRY(chmod, (const char *path, mode_t mode), (path, mode))
RETRY(utimensat, (int folder, const char *path, const struct timespec times[2], int flags), (folder, path, times, flags))
