/* What waits and files need to know of the clocks. */

#pragma once

#include "preload.h"

#include <time.h>

#define SECOND 1000000000LL

/* Whether this process is on the world's clock. */
extern int on_clock;

/* Nanoseconds on one of the machine's clocks, and what the app sees more. */
int64_t machine_time(clockid_t clock);
int64_t offset_of(clockid_t clock);

static inline int64_t now(clockid_t clock) { return machine_time(clock) + offset_of(clock); }

/* Lists a timer of this thread on the page. Null if there is no room. */
struct timer *list_timer(enum kind kind, int64_t id, int64_t since, int64_t deadline);
void free_timer(struct timer *timer);

/* What is known of this thread's loop. */
struct loop {
    /* A hook lists all of its timers. */
    int is_hooked;
    /* How often in a row it has waited for files for `span`, without a look at the date or a message in between. */
    int64_t rounds, span;
};
extern __thread __attribute__((tls_model("initial-exec"))) struct loop loop;

/* The clock of a date that comes without one. No machine has been up for thirty years. */
clockid_t clock_near(const struct timespec *time);

/* Puts the times of a file on the world's clock, unless the call failed. */
struct statx;
long moved_statx(long result, struct statx *file);

/* A time too far away to count in nanoseconds becomes one that is merely centuries away. */
static inline int64_t to_nanos(const struct timespec *time) {
    return (time->tv_sec < 7 * SECOND ? time->tv_sec : 7 * SECOND) * SECOND + time->tv_nsec;
}

static inline struct timespec from_nanos(int64_t nanos) { return (struct timespec){nanos / SECOND, nanos % SECOND}; }
