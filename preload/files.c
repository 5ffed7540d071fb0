/* The times of files. The kernel stamps them with the machine's time, and an app compares them with
 * its own: to tell a stale lock file, or whether a child is still alive. */

#include "clock.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>

/* A time from before the trial, or one that the app has set itself, stays as it is. */
static struct timespec on_worlds_clock(struct timespec time) {
    struct timespec tick;
    int64_t stamp = time.tv_sec > 0 ? to_nanos(&time) : 0;
    int era = 0, later = page->era_count < ERAS ? page->era_count : ERAS;
    if (later <= 0 || stamp < page->eras[0].began || stamp > machine_time(CLOCK_REALTIME)) return time;
    /* A stamp may be one tick early. A file had better look too fresh than too stale. */
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    while (later - era > 1) {
        int middle = (era + later) / 2;
        if (page->eras[middle].began > stamp + to_nanos(&tick)) later = middle;
        else era = middle;
    }
    return from_nanos(stamp + page->eras[era].wall);
}

static int moved(int result, struct stat *file) {
    if (result != 0 || !on_clock) return result;
    file->st_atim = on_worlds_clock(file->st_atim);
    file->st_mtim = on_worlds_clock(file->st_mtim);
    file->st_ctim = on_worlds_clock(file->st_ctim);
    return 0;
}

long moved_statx(long result, struct statx *file) {
    struct statx_timestamp *stamps[] = {&file->stx_atime, &file->stx_btime, &file->stx_ctime, &file->stx_mtime};
    for (int at = 0; at < 4 && result == 0 && on_clock; at++) {
        struct timespec time = on_worlds_clock((struct timespec){stamps[at]->tv_sec, stamps[at]->tv_nsec});
        stamps[at]->tv_sec = time.tv_sec, stamps[at]->tv_nsec = time.tv_nsec;
    }
    return result;
}

EXPORT int statx(int folder, const char *path, int flags, unsigned mask, struct statx *file) {
    return moved_statx(REAL(statx)(folder, path, flags, mask, file), file);
}

/* A program that was built before glibc 2.33 calls each of these by another name, with a version
 * first. A look-up finds only the name that this machine's libc prefers. */
#define WRAP_STAT(name, old, parameters, ...)                                                     \
    static int wrapped_##name(int version, LIST parameters) {                                     \
        static int (*_Atomic current)(LIST parameters), (*_Atomic older)(int, LIST parameters);   \
        if (!current && !older) current = dlsym(RTLD_NEXT, #name);                                \
        if (!current && !older) older = dlsym(RTLD_NEXT, #old);                                   \
        return moved(current ? current(__VA_ARGS__) : older(version, __VA_ARGS__), file);         \
    }                                                                                             \
    EXPORT int current_##name(LIST parameters) __asm__(#name);                                    \
    int current_##name(LIST parameters) { return wrapped_##name(0, __VA_ARGS__); }                \
    EXPORT int older_##name(int version, LIST parameters) __asm__(#old);                          \
    int older_##name(int version, LIST parameters) { return wrapped_##name(version, __VA_ARGS__); }

WRAP_STAT(stat, __xstat, (const char *path, struct stat *file), path, file)
WRAP_STAT(stat64, __xstat64, (const char *path, struct stat *file), path, file)
WRAP_STAT(lstat, __lxstat, (const char *path, struct stat *file), path, file)
WRAP_STAT(lstat64, __lxstat64, (const char *path, struct stat *file), path, file)
WRAP_STAT(fstat, __fxstat, (int open, struct stat *file), open, file)
WRAP_STAT(fstat64, __fxstat64, (int open, struct stat *file), open, file)
WRAP_STAT(fstatat, __fxstatat, (int folder, const char *path, struct stat *file, int flags), folder, path, file, flags)
WRAP_STAT(fstatat64, __fxstatat64, (int folder, const char *path, struct stat *file, int flags), folder, path, file, flags)
