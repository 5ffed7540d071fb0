/* The library that Killpoint preloads into an app on Linux. Each file wraps libc for one layer, and
 * passes every call through untouched in a process that is not attached to a trial. */

#pragma once

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* This model needs no allocation, so a signal handler may use it. */
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

/* The function that a wrapper hides. Other libraries may call a wrapper before any constructor here has run. */
#define REAL(name)                                                  \
    ({                                                              \
        static void *_Atomic found;                                 \
        if (!found) found = dlsym(RTLD_NEXT, #name);                \
        (__typeof__(&name))found;                                   \
    })

/* Takes the brackets off a list that is one argument of a macro. */
#define LIST(...) __VA_ARGS__

enum { PROCESSES = 1024, TIMERS = 4096, ERAS = 1 << 18 };

/* `Kind` in src/clock/page.rs says what each is. A place that is being filled has none yet. */
enum kind { WAITS = 1, LISTENS, PLANNED, KERNEL, SOCKET };

/* Something that a thread waits for. Times are nanoseconds on the app's monotonic clock. */
struct timer {
    /* The process id above the thread id, or 0 in a free place. */
    _Atomic int64_t thread;
    _Atomic int64_t kind, id, since, deadline;
};

/* From this time of the machine's on, the wall clock had this offset. */
struct era {
    _Atomic int64_t began, wall;
};

/* Memory that one worker's processes share with the controller. src/clock/page.rs is the other half. */
struct page {
    /* Whether the app is to see the world's time. */
    _Atomic int64_t has_clock;
    /* Nanoseconds to add to the machine's clocks. */
    _Atomic int64_t wall, monotonic;
    /* A ring of the processes that have attached, and how many ever have. */
    _Atomic int64_t attached, processes[PROCESSES];
    /* How many places have ever been in use, and whether a timer has found none. */
    _Atomic int64_t used, overflowed;
    /* How often a socket was made or a real timer set: what a look at the threads would not show. */
    _Atomic int64_t changes;
    struct timer timers[TIMERS];
    /* Real nanoseconds by which a wait that begins now runs over, unless the controller ends it. */
    _Atomic int64_t grace;
    _Atomic int64_t era_count;
    struct era eras[ERAS];
};

/* Null unless this process is attached. */
extern struct page *page;

/* Each layer reads its variables here: when the process starts, and again in a child of a warm parent. */
void attach_clock(void);
void attach_inheritance(void);
