/* SQLite's commits, seen in what it writes and unlocks. A sync marks none: it may be switched off.
 *
 * For each commit the thread connects to the controller, sends the file's path and a NUL, and waits
 * for a byte. Once the commit is there for all to see, it sends a byte and waits again.
 * src/commit/sqlite.rs is the other half. */

#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* From SQLite's file format. */
enum { FRAME_HEADER = 24, LOG_HEADER = 32, LOG_WRITE_LOCK = 120, SMALLEST_PAGE = 512, FORMAT_AT = 18, COUNTER_AT = 24 };

static struct sockaddr_un controller = {.sun_family = AF_UNIX};
static socklen_t controller_size;

/* How many write-ahead logs this process has locked for writing. With exclusive locking it takes no such lock. */
static _Atomic int locked_logs;

PER_THREAD struct {
    /* What will show that the thread's commit is over. */
    enum { NO_COMMIT, LOG_UNLOCKED, PAGE_WRITTEN, FILE_UNLOCKED } ends;
    int file, link;
} commit;

void attach_sqlite(void) {
    const char *name = getenv("KILLPOINT_COMMITS");
    if (!page || !name || strlen(name) >= sizeof controller.sun_path) return;
    memcpy(controller.sun_path + 1, name, strlen(name));
    controller_size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
    announce(LAYER_COMMITS);
}

/* If the controller is gone, the app goes on. */
static void ask(const char *bytes, size_t size) {
    char answer;
    if (TEMP_FAILURE_RETRY(send(commit.link, bytes, size, MSG_NOSIGNAL)) > 0) TEMP_FAILURE_RETRY(recv(commit.link, &answer, 1, 0));
}

static void after(void) {
    int saved = errno;
    commit.ends = NO_COMMIT;
    ask("", 1);
    close(commit.link);
    errno = saved;
}

static void before(int file, const char *suffix, int ends) {
    char name[32], path[PATH_MAX];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    ssize_t size = readlink(name, path, sizeof path - 1) - strlen(suffix);
    if (size <= 0 || memcmp(path + size, suffix, strlen(suffix))) return;
    path[size] = 0;
    /* An open cursor has kept the last commit's file locked. */
    if (commit.ends) after();
    commit.link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (commit.link < 0) return;
    if (TEMP_FAILURE_RETRY(connect(commit.link, (struct sockaddr *)&controller, controller_size)) != 0) {
        close(commit.link);
        return;
    }
    commit.ends = ends, commit.file = file;
    ask(path, size + 1);
}

static uint32_t number(const unsigned char *bytes) { return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3]; }

/* Without a write-ahead log, a commit first writes page 1 with its counter raised. A rollback never raises it. */
static int raises_counter(int file, const unsigned char *bytes, size_t size, off_t at) {
    unsigned char old[4] = {0};
    if (at != 0 || size < SMALLEST_PAGE || memcmp(bytes, "SQLite format 3", 16) || bytes[FORMAT_AT] != 1) return 0;
    return pread(file, old, 4, COUNTER_AT) >= 0 && number(bytes + COUNTER_AT) == number(old) + 1;
}

EXPORT ssize_t pwrite64(int file, const void *data, size_t size, off64_t at) {
    if (!controller_size) return REAL(pwrite64)(file, data, size, at);
    int saved = errno;
    /* In a write-ahead log, only a commit's last frame gives the size of the database. It may be repeated as padding. */
    if (size == FRAME_HEADER && at >= LOG_HEADER && number((const unsigned char *)data + 4) && commit.ends != LOG_UNLOCKED)
        before(file, "-wal", locked_logs > 0 ? LOG_UNLOCKED : PAGE_WRITTEN);
    else if (raises_counter(file, data, size, at))
        before(file, "", FILE_UNLOCKED);
    errno = saved;
    ssize_t written = REAL(pwrite64)(file, data, size, at);
    if (commit.ends == PAGE_WRITTEN && file == commit.file && size != FRAME_HEADER) after();
    return written;
}

EXPORT ssize_t pwrite(int file, const void *data, size_t size, off_t at) { return pwrite64(file, data, size, at); }

static int control(int file, int command, va_list rest) {
    struct flock *lock = va_arg(rest, struct flock *);
    int result = REAL(fcntl)(file, command, lock);
    if (!controller_size || result != 0 || (command != F_SETLK && command != F_OFD_SETLK)) return result;
    int is_log = lock->l_start == LOG_WRITE_LOCK && lock->l_len == 1, unlocks = lock->l_type == F_UNLCK;
    if (is_log) locked_logs += unlocks ? -1 : 1;
    if (unlocks && commit.ends == LOG_UNLOCKED && is_log) after();
    if (unlocks && commit.ends == FILE_UNLOCKED && file == commit.file && lock->l_len == 0) after();
    return result;
}

#define WRAP_CONTROL(name)                           \
    EXPORT int name(int file, int command, ...) {    \
        va_list rest;                                \
        va_start(rest, command);                     \
        int result = control(file, command, rest);   \
        va_end(rest);                                \
        return result;                               \
    }

WRAP_CONTROL(fcntl)
WRAP_CONTROL(fcntl64)
