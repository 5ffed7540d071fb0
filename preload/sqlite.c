/* SQLite's commits, seen in what it writes and unlocks. A sync marks none: it may be switched off.
 *
 * For each commit the thread connects to the controller, sends a `struct head`, the file's path and a NUL,
 * and waits for an answer. Once the commit is there for all to see, it sends a byte and waits again.
 * src/taps/commit/sqlite.rs is the other half. */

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

enum answer { GO, FAIL, SEEM_TO_FAIL };

struct head {
    /* In a write-ahead log: where the commit's last frame goes, and its page. */
    uint64_t at;
    uint32_t page;
    /* 'W' for a commit to a write-ahead log, 'J' for one with a journal, and 'L' for a write lock. */
    char kind, unused[3];
};

static struct sockaddr_un controller = {.sun_family = AF_UNIX};
static socklen_t controller_size;
static int tells_locks;

/* How many write-ahead logs this process has locked for writing. With exclusive locking it takes no such lock. */
static _Atomic int locked_logs;

PER_THREAD struct {
    /* What will show that the thread's commit is over. */
    enum { NO_COMMIT, LOG_UNLOCKED, PAGE_WRITTEN, FILE_UNLOCKED } ends;
    int file, link, seems_to_fail;
} commit;

void attach_sqlite(void) {
    const char *name = getenv("KILLPOINT_COMMITS");
    if (!page || !name || strlen(name) >= sizeof controller.sun_path) return;
    memcpy(controller.sun_path + 1, name, strlen(name));
    controller_size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
    tells_locks = strstr(name, "+locks") != NULL;
    announce(LAYER_COMMITS);
}

/* If the controller is gone, the app goes on. */
static enum answer ask(int link, const void *bytes, size_t size) {
    char answer = GO;
    if (TEMP_FAILURE_RETRY(send(link, bytes, size, MSG_NOSIGNAL)) > 0) TEMP_FAILURE_RETRY(recv(link, &answer, 1, 0));
    return answer;
}

static void after(void) {
    int saved = errno;
    commit.ends = NO_COMMIT;
    ask(commit.link, "", 1);
    close(commit.link);
    errno = saved;
}

/* With `ends`, the link stays open until the commit is over. */
static enum answer before(int file, const char *suffix, struct head head, int ends) {
    struct { struct head head; char path[PATH_MAX]; } message = {.head = head};
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    ssize_t size = readlink(name, message.path, sizeof message.path - 1) - strlen(suffix);
    if (size <= 0 || memcmp(message.path + size, suffix, strlen(suffix))) return GO;
    message.path[size] = 0;
    /* An open cursor has kept the last commit's file locked. */
    if (commit.ends) after();
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0) return GO;
    int is_heard = TEMP_FAILURE_RETRY(connect(link, (struct sockaddr *)&controller, controller_size)) == 0;
    enum answer answer = is_heard ? ask(link, &message, sizeof head + size + 1) : GO;
    if (is_heard && ends && answer != FAIL)
        commit.ends = ends, commit.file = file, commit.link = link, commit.seems_to_fail = answer == SEEM_TO_FAIL;
    else
        close(link);
    return answer;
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
    enum answer answer = GO;
    /* In a write-ahead log, only a commit's last frame gives the size of the database. It may be repeated as padding. */
    if (size == FRAME_HEADER && at >= LOG_HEADER && number((const unsigned char *)data + 4) && commit.ends != LOG_UNLOCKED)
        answer = before(file, "-wal", (struct head){.at = at, .page = number(data), .kind = 'W'}, locked_logs > 0 ? LOG_UNLOCKED : PAGE_WRITTEN);
    else if (raises_counter(file, data, size, at))
        answer = before(file, "", (struct head){.kind = 'J'}, FILE_UNLOCKED);
    /* A writer begins its journal with its lock in hand. Inside the call that takes the lock, it would block all threads. */
    else if (tells_locks && at == 0 && size >= SMALLEST_PAGE)
        before(file, "-journal", (struct head){.kind = 'L'}, NO_COMMIT);
    errno = answer == FAIL ? EIO : saved;
    if (answer == FAIL) return -1;
    ssize_t written = REAL(pwrite64)(file, data, size, at);
    if (commit.ends == PAGE_WRITTEN && file == commit.file && size != FRAME_HEADER) after();
    return written;
}

EXPORT ssize_t pwrite(int file, const void *data, size_t size, off_t at) { return pwrite64(file, data, size, at); }

static int control(int file, int command, va_list rest) {
    struct flock *lock = va_arg(rest, struct flock *);
    if (!controller_size || !lock || (command != F_SETLK && command != F_OFD_SETLK)) return REAL(fcntl)(file, command, lock);
    /* The last step of a commit with a journal, when all is written, is to go back to a read lock. */
    if (commit.ends == FILE_UNLOCKED && commit.seems_to_fail && file == commit.file && lock->l_type == F_RDLCK) {
        commit.seems_to_fail = 0, errno = EIO;
        return -1;
    }
    int result = REAL(fcntl)(file, command, lock);
    if (result != 0) return result;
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
