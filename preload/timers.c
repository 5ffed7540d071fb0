/* The page's list of timers, and those in it that are no wait of a thread: the timers inside an event
 * loop, which a hook tells, and the kernel's, which run in real time and must not be jumped over. */

#include "clock.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The id of the one timer behind `alarm` and `setitimer`. */
#define ALARM INT64_MIN

__thread struct loop loop;

/* The kernel's timers belong to a process, for which its first thread stands. */
static int64_t owner(enum kind kind) {
    int64_t process = getpid();
    return process << 32 | (kind >= KERNEL ? process : REAL(syscall)(SYS_gettid));
}

struct timer *list_timer(enum kind kind, int64_t id, int64_t since, int64_t deadline) {
    int64_t thread = owner(kind);
    for (int at = 0; at < TIMERS; at++) {
        struct timer *timer = &page->timers[at];
        int64_t free = 0, used = page->used;
        if (!atomic_compare_exchange_strong(&timer->thread, &free, thread)) continue;
        while (used <= at && !atomic_compare_exchange_weak(&page->used, &used, at + 1)) {}
        timer->id = id;
        timer->since = since;
        timer->deadline = deadline;
        timer->kind = kind;
        return timer;
    }
    page->overflowed = 1;
    page->changes++;
    return NULL;
}

void free_timer(struct timer *timer) {
    timer->kind = 0;
    timer->thread = 0;
}

static struct timer *find(enum kind kind, int64_t id) {
    int64_t thread = owner(kind);
    for (struct timer *timer = page->timers; timer < page->timers + page->used; timer++)
        if (timer->thread == thread && timer->kind == kind && timer->id == id) return timer;
    return NULL;
}

/* Node cannot call C, so a hook asks for a file: "killpoint-timer ID NANOS" sets a timer, or with 0 clears it. */
EXPORT int access(const char *path, int mode) {
    static const char word[] = "killpoint-timer ";
    /* libc declares it as never null, yet accepts null. */
    const char *volatile given = path;
    if (!on_clock || !given || strncmp(path, word, strlen(word))) return REAL(access)(path, mode);
    char *rest;
    int64_t id = strtoll(path + strlen(word), &rest, 10), nanos = strtoll(rest, NULL, 10);
    int64_t thread = owner(PLANNED), since = now(CLOCK_MONOTONIC);
    /* A hook does not say when a timer has fired. */
    for (struct timer *timer = page->timers; timer < page->timers + page->used; timer++)
        if (timer->thread == thread && timer->kind == PLANNED && (timer->id == id || timer->deadline < since)) free_timer(timer);
    if (nanos > 0 && nanos < SECOND * SECOND) list_timer(PLANNED, id, since, since + nanos);
    loop.is_hooked = 1;
    return 0;
}

/* A timer that is set to a date must still be as far away as the app means. */
static struct itimerspec on_machine(struct itimerspec timer) {
    int64_t app = to_nanos(&timer.it_value), machine = app - offset_of(clock_near(&timer.it_value));
    if (app > 0) timer.it_value = from_nanos(machine > 0 ? machine : 1);
    return timer;
}

/* The controller sees this kind in /proc. */
EXPORT int timerfd_settime(int timer, int flags, const struct itimerspec *value, struct itimerspec *old) {
    if (on_clock) page->changes++;
    if (!on_clock || !value || !(flags & TFD_TIMER_ABSTIME)) return REAL(timerfd_settime)(timer, flags, value, old);
    struct itimerspec moved = on_machine(*value);
    return REAL(timerfd_settime)(timer, flags, &moved, old);
}

/* The deadline is on the machine's clock. */
static void arm(struct timer *timer, int64_t left, int repeats) {
    page->changes++;
    if (timer) timer->deadline = left <= 0 ? 0 : repeats ? INT64_MAX : machine_time(CLOCK_MONOTONIC) + left;
}

static struct timer *kernel_timer(int64_t id) { return find(KERNEL, id) ?: list_timer(KERNEL, id, 0, 0); }

EXPORT int setitimer(__itimer_which_t which, const struct itimerval *value, struct itimerval *old) {
    int result = REAL(setitimer)(which, value, old);
    if (result != 0 || !on_clock || which != ITIMER_REAL) return result;
    int64_t left = value ? to_nanos(&(struct timespec){value->it_value.tv_sec, value->it_value.tv_usec * 1000}) : 0;
    arm(kernel_timer(ALARM), left, left && timerisset(&value->it_interval));
    return 0;
}

EXPORT unsigned alarm(unsigned seconds) {
    if (on_clock) arm(kernel_timer(ALARM), seconds * SECOND, 0);
    return REAL(alarm)(seconds);
}

/* On x86-64, a plain look-up can find an older version, whose timers have another type. */
#define REAL_TIMER(name)                                                              \
    ({                                                                                \
        static void *_Atomic found;                                                   \
        if (!found) found = dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.3") ?: dlsym(RTLD_NEXT, #name); \
        (__typeof__(&name))found;                                                     \
    })

/* One that counts processor time, as a profiler's does, stands still in an idle app. */
EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *made) {
    int result = REAL_TIMER(timer_create)(clock, event, made);
    int counts_work = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    if (result == 0 && on_clock && !counts_work) kernel_timer((intptr_t)*made);
    return result;
}

EXPORT int timer_settime(timer_t id, int flags, const struct itimerspec *value, struct itimerspec *old) {
    struct timer *timer = on_clock && value ? find(KERNEL, (intptr_t)id) : NULL;
    if (!timer) return REAL_TIMER(timer_settime)(id, flags, value, old);
    struct itimerspec moved = flags & TIMER_ABSTIME ? on_machine(*value) : *value, set;
    int result = REAL_TIMER(timer_settime)(id, flags, &moved, old);
    if (result == 0 && REAL_TIMER(timer_gettime)(id, &set) == 0) arm(timer, to_nanos(&set.it_value), to_nanos(&set.it_interval) > 0);
    return result;
}

EXPORT int timer_delete(timer_t id) {
    struct timer *timer = on_clock ? find(KERNEL, (intptr_t)id) : NULL;
    if (timer) free_timer(timer);
    return REAL_TIMER(timer_delete)(id);
}

EXPORT int socket(int family, int type, int protocol) {
    if (on_clock) page->changes++;
    return REAL(socket)(family, type, protocol);
}

/* Nothing says when the socket is closed, so its place is kept until its number is used again. */
EXPORT int setsockopt(int socket, int level, int option, const void *value, socklen_t size) {
    int result = REAL(setsockopt)(socket, level, option, value, size);
    int is_timeout = level == SOL_SOCKET && (option == SO_RCVTIMEO || option == SO_SNDTIMEO);
    struct stat file;
    if (result != 0 || !on_clock || !is_timeout || REAL(syscall)(SYS_fstat, socket, &file) != 0) return result;
    page->changes++;
    int64_t thread = owner(SOCKET), use = (int64_t)socket << 32 | option;
    for (struct timer *timer = page->timers; timer < page->timers + page->used; timer++)
        if (timer->thread == thread && timer->kind == SOCKET && timer->since == use) free_timer(timer);
    if (timerisset((const struct timeval *)value)) list_timer(SOCKET, file.st_ino, use, 0);
    return 0;
}
