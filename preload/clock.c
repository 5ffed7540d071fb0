/* The clocks: the machine's, plus an offset that the controller raises. */

#include "clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

int on_clock;

/* In a database server, which runs outside the trial: the wall clock's offset for each process id. */
static const _Atomic int64_t *sessions;

void attach_clock(void) {
    on_clock = page && page->has_clock;
    const char *path = getenv("KILLPOINT_SESSIONS");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return;
    void *mapped = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED) sessions = mapped;
    close(file);
}

int64_t machine_time(clockid_t clock) {
    struct timespec time = {0};
    REAL(clock_gettime)(clock, &time);
    return to_nanos(&time);
}

int64_t offset_of(clockid_t clock) {
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI:
        return on_clock ? page->wall : sessions ? sessions[getpid()] : 0;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME:
        return on_clock ? page->monotonic : 0;
    default:
        return 0;
    }
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = REAL(clock_gettime)(clock, time);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) loop.rounds = 0;
    if (result == 0) *time = from_nanos(to_nanos(time) + offset_of(clock));
    return result;
}

/* libc declares the first argument as never null, yet accepts null. Another name escapes that declaration. */
EXPORT int time_of_day(struct timeval *time, void *zone) __asm__("gettimeofday");
int time_of_day(struct timeval *time, void *zone) {
    struct timespec now;
    struct timeval ignored;
    clock_gettime(CLOCK_REALTIME, &now);
    if (time) *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return zone ? REAL(gettimeofday)(&ignored, zone) : 0;
}

EXPORT time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return copy ? (*copy = now.tv_sec) : now.tv_sec;
}

clockid_t clock_near(const struct timespec *time) { return time->tv_sec > SECOND ? CLOCK_REALTIME : CLOCK_MONOTONIC; }
