/* Waits with a time limit. Each shows its deadline on the page. When the controller has moved the
 * clock it sends a signal, and the wait begins again with what is left. */

#include "clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Ignored by default, so it cannot hurt a process that has lost the handler. */
#define WAKE SIGURG

struct limit {
    int64_t deadline;
    volatile int64_t grace;
    /* The deadline on one of the machine's clocks. libc reads it anew after a signal, in waits that no signal ends. */
    clockid_t clock;
    struct timespec date;
    volatile sig_atomic_t woken;
};

PER_THREAD struct limit limit;

struct wait {
    /* A signal handler may wait while its thread does. */
    struct limit outer;
    struct timer *timer;
    int was_blocked;
};

static int64_t left(void) {
    int64_t nanos = limit.deadline + limit.grace - now(CLOCK_MONOTONIC);
    return nanos > 0 ? nanos : 0;
}

static int left_millis(void) { return (left() + 999999) / 1000000; }

static struct timespec *left_span(struct timespec *span) {
    *span = from_nanos(left());
    return span;
}

static void set_date(void) {
    int64_t nanos = left();
    limit.date = from_nanos(machine_time(limit.clock) + nanos);
}

static void on_wake(int signal) {
    (void)signal;
    limit.grace = 0;
    set_date();
    limit.woken = 1;
}

static int mask_wake(int how) {
    sigset_t wake, old;
    sigemptyset(&wake);
    sigaddset(&wake, WAKE);
    pthread_sigmask(how, &wake, &old);
    return sigismember(&old, WAKE);
}

static struct wait begin(enum kind kind, int64_t nanos, clockid_t clock) {
    struct wait wait = {limit, NULL, 0};
    int64_t since = now(CLOCK_MONOTONIC);
    limit = (struct limit){.deadline = since + nanos, .clock = clock};
    /* Runtimes reset their signals when they start. A handler of the app's own stays, and the wait is then a real one. */
    struct sigaction action;
    sigaction(WAKE, NULL, &action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        sigaction(WAKE, &(struct sigaction){.sa_handler = on_wake, .sa_flags = SA_RESTART}, NULL);
    else if (action.sa_handler != on_wake) {
        page->changes++;
        return wait;
    }
    wait.was_blocked = mask_wake(SIG_UNBLOCK);
    wait.timer = list_timer(kind, 0, since, limit.deadline);
    if (wait.timer && nanos > 0) limit.grace = page->grace;
    return wait;
}

static void end(struct wait *wait) {
    if (wait->timer) free_timer(wait->timer);
    if (wait->was_blocked) mask_wake(SIG_BLOCK);
    limit = wait->outer;
}

/* Makes `call`, which takes its time from `limit`, again for as long as only the controller interrupts it. */
#define WAIT(kind, nanos, clock, call)                                    \
    ({                                                                    \
        int before = errno;                                               \
        struct wait wait = begin(kind, nanos, clock);                     \
        long result;                                                      \
        do {                                                              \
            limit.woken = 0, errno = before;                              \
            set_date();                                                   \
            result = (call);                                              \
        } while (result == -1 && errno == EINTR && limit.woken);          \
        end(&wait);                                                       \
        result;                                                           \
    })

static int is_valid(const struct timespec *time) {
    return on_clock && time && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

static int is_span(const struct timespec *time) { return is_valid(time) && to_nanos(time) > 0; }

/* A loop that waits for files again and again, and neither asks the date nor anybody else, has no schedule to keep. */
static enum kind kind_of_round(int64_t files, int64_t nanos) {
    loop.rounds = files > 0 && nanos == loop.span ? loop.rounds + 1 : 0;
    loop.span = nanos;
    return loop.rounds > 2 ? LISTENS : WAITS;
}

#define FOR(nanos, call) WAIT(WAITS, nanos, CLOCK_MONOTONIC, call)
#define FOR_FILES(files, nanos, call) WAIT(kind_of_round(files, nanos), nanos, CLOCK_MONOTONIC, call)
#define UNTIL(date, clock, call) WAIT(WAITS, to_nanos(date) - now(clock), clock, call)

EXPORT ssize_t send(int socket, const void *bytes, size_t size, int flags) {
    loop.rounds = 0;
    return REAL(send)(socket, bytes, size, flags);
}

/* A mask that the app gives for the time of one wait. */
static const sigset_t *open_to_wake(const sigset_t *mask, sigset_t *copy) {
    if (!mask) return NULL;
    *copy = *mask;
    sigdelset(copy, WAKE);
    return copy;
}

EXPORT int epoll_pwait(int set, struct epoll_event *events, int most, int millis, const sigset_t *mask) {
    sigset_t copy;
    if (!on_clock || millis <= 0) return REAL(epoll_pwait)(set, events, most, millis, mask);
    return WAIT(loop.is_hooked ? LISTENS : WAITS, millis * 1000000LL, CLOCK_MONOTONIC,
                REAL(epoll_pwait)(set, events, most, left_millis(), open_to_wake(mask, &copy)));
}

EXPORT int epoll_wait(int set, struct epoll_event *events, int most, int millis) {
    return epoll_pwait(set, events, most, millis, NULL);
}

EXPORT int poll(struct pollfd *files, nfds_t count, int millis) {
    if (!on_clock || millis <= 0) return REAL(poll)(files, count, millis);
    return FOR_FILES(count, millis * 1000000LL, REAL(poll)(files, count, left_millis()));
}

/* What `poll` becomes in a fortified program. */
EXPORT int __poll_chk(struct pollfd *files, nfds_t count, int millis, size_t size) {
    return count > size / sizeof *files ? REAL(__poll_chk)(files, count, millis, size) : poll(files, count, millis);
}

EXPORT int ppoll(struct pollfd *files, nfds_t count, const struct timespec *span, const sigset_t *mask) {
    struct timespec rest;
    sigset_t copy;
    if (!is_span(span)) return REAL(ppoll)(files, count, span, mask);
    return FOR_FILES(count, to_nanos(span), REAL(ppoll)(files, count, left_span(&rest), open_to_wake(mask, &copy)));
}

EXPORT int pselect(int count, fd_set *in, fd_set *out, fd_set *odd, const struct timespec *span, const sigset_t *mask) {
    struct timespec rest;
    sigset_t copy;
    if (!is_span(span)) return REAL(pselect)(count, in, out, odd, span, mask);
    return FOR_FILES(count, to_nanos(span), REAL(pselect)(count, in, out, odd, left_span(&rest), open_to_wake(mask, &copy)));
}

static struct timespec rest_of(const struct timespec *span, int64_t began) {
    int64_t nanos = to_nanos(span) - (now(CLOCK_MONOTONIC) - began);
    return from_nanos(nanos > 0 ? nanos : 0);
}

EXPORT int select(int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *time) {
    struct timespec span = {0};
    if (time && time->tv_usec >= 0) span = (struct timespec){time->tv_sec + time->tv_usec / 1000000, time->tv_usec % 1000000 * 1000};
    if (!is_span(&span)) return REAL(select)(count, in, out, odd, time);
    int64_t began = now(CLOCK_MONOTONIC);
    int ready = pselect(count, in, out, odd, &span, NULL);
    span = rest_of(&span, began);
    *time = (struct timeval){span.tv_sec, span.tv_nsec / 1000};
    return ready;
}

EXPORT int nanosleep(const struct timespec *span, struct timespec *rest) {
    struct timespec part;
    if (!is_span(span)) return REAL(nanosleep)(span, rest);
    int64_t began = now(CLOCK_MONOTONIC);
    int slept = FOR(to_nanos(span), REAL(nanosleep)(left_span(&part), NULL));
    if (slept != 0 && rest) *rest = rest_of(span, began);
    return slept;
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *rest) {
    if (!is_valid(time) || (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME))
        return REAL(clock_nanosleep)(clock, flags, time, rest);
    int before = errno, is_date = flags & TIMER_ABSTIME;
    int64_t nanos = to_nanos(time) - (is_date ? now(clock) : 0);
    struct timespec span = from_nanos(nanos > 0 ? nanos : 0);
    int error = nanosleep(&span, is_date ? NULL : rest) == 0 ? 0 : errno;
    errno = before;
    return error;
}

EXPORT int usleep(useconds_t micros) {
    struct timespec span = from_nanos(micros * 1000LL);
    return nanosleep(&span, NULL);
}

EXPORT unsigned sleep(unsigned seconds) {
    struct timespec span = {seconds, 0};
    return nanosleep(&span, &span) == 0 ? 0 : span.tv_sec;
}

/* A database server outside the trial has the world's date, and waits in real time. */
static const struct timespec *on_machine(const struct timespec *date, clockid_t clock, struct timespec *copy) {
    if (on_clock || !date || date->tv_sec <= SECOND || !offset_of(clock)) return date;
    *copy = from_nanos(to_nanos(date) - offset_of(clock));
    return copy;
}

#define ON_MACHINE(date, clock) on_machine(date, clock, &(struct timespec){0})

/* On x86-64, a plain look-up can find an older version with another layout. */
static __typeof__(&pthread_cond_timedwait) real_cond_timedwait(void) {
    static void *_Atomic found;
    if (!found) found = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    if (!found) found = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
    return found;
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *date) {
    if (!is_valid(date)) return real_cond_timedwait()(condition, mutex, ON_MACHINE(date, CLOCK_REALTIME));
    return UNTIL(date, clock_near(date), real_cond_timedwait()(condition, mutex, &limit.date));
}

/* A wait whose last parameter is a date on `clock`. */
#define WRAP_UNTIL(name, clock, parameters, ...)                          \
    EXPORT int name(LIST parameters, const struct timespec *date) {       \
        if (!is_valid(date))                                              \
            return REAL(name)(__VA_ARGS__, ON_MACHINE(date, clock));      \
        return UNTIL(date, clock, REAL(name)(__VA_ARGS__, &limit.date));  \
    }

WRAP_UNTIL(pthread_cond_clockwait, clock, (pthread_cond_t *it, pthread_mutex_t *mutex, clockid_t clock), it, mutex, clock)
WRAP_UNTIL(sem_timedwait, CLOCK_REALTIME, (sem_t *it), it)
WRAP_UNTIL(sem_clockwait, clock, (sem_t *it, clockid_t clock), it, clock)
WRAP_UNTIL(pthread_mutex_timedlock, CLOCK_REALTIME, (pthread_mutex_t *it), it)
WRAP_UNTIL(pthread_mutex_clocklock, clock, (pthread_mutex_t *it, clockid_t clock), it, clock)
WRAP_UNTIL(pthread_rwlock_timedrdlock, CLOCK_REALTIME, (pthread_rwlock_t *it), it)
WRAP_UNTIL(pthread_rwlock_timedwrlock, CLOCK_REALTIME, (pthread_rwlock_t *it), it)
WRAP_UNTIL(pthread_rwlock_clockrdlock, clock, (pthread_rwlock_t *it, clockid_t clock), it, clock)
WRAP_UNTIL(pthread_rwlock_clockwrlock, clock, (pthread_rwlock_t *it, clockid_t clock), it, clock)
WRAP_UNTIL(pthread_timedjoin_np, CLOCK_REALTIME, (pthread_t it, void **value), it, value)

/* Rust and Node wait on futexes, and Node looks at files, without libc's help. */
EXPORT long syscall(long number, ...) {
    long word[6];
    va_list list;
    va_start(list, number);
    for (int at = 0; at < 6; at++) word[at] = va_arg(list, long);
    va_end(list);
    if (number == SYS_clock_gettime) return clock_gettime(word[0], (struct timespec *)word[1]);
    struct timespec rest, *time = (struct timespec *)word[3];
    int operation = number == SYS_futex ? (int)word[1] & FUTEX_CMD_MASK : -1;
    clockid_t clock = word[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
#define WITH(time) REAL(syscall)(number, word[0], word[1], word[2], time, word[4], word[5])
    if (number == SYS_statx) return moved_statx(WITH(time), (struct statx *)word[4]);
    if (operation == FUTEX_WAIT && is_span(time)) return FOR(to_nanos(time), WITH(left_span(&rest)));
    if (operation == FUTEX_WAIT_BITSET && is_valid(time)) return UNTIL(time, clock, WITH(&limit.date));
    return WITH(operation == FUTEX_WAIT_BITSET ? ON_MACHINE(time, clock) : time);
}
