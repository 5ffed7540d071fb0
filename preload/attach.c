/* Joins a process to the trial that its variables name. */

#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct page *page;

/* A Go program gets the world's time from the sandbox, through its vDSO, and must not get the offset twice. */
static int is_go(struct dl_phdr_info *program, size_t size, void *answer) {
    (void)size;
    for (int at = 0; at < program->dlpi_phnum; at++) {
        const ElfW(Phdr) *part = &program->dlpi_phdr[at];
        if (part->p_type == PT_NOTE && memmem((void *)(program->dlpi_addr + part->p_vaddr), part->p_memsz, "\4\0\0\0Go\0\0", 8))
            *(int *)answer = 1;
    }
    return 1; /* The program comes first, and its libraries do not matter. */
}

static void report_process(void) { page->processes[page->attached++ % PROCESSES] = getpid(); }

static void map_page(void) {
    const char *path = getenv("KILLPOINT_PAGE");
    int go = 0;
    dl_iterate_phdr(is_go, &go);
    int file = path && !go && !page ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) return;
    if (lseek(file, 0, SEEK_END) == sizeof *page) {
        void *mapped = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (mapped != MAP_FAILED) {
            page = mapped;
            report_process();
            pthread_atfork(NULL, NULL, report_process);
        }
    }
    close(file);
}

/* A child of a warm parent calls this itself, once it has its variables. */
EXPORT void killpoint_attach(void) {
    int saved = errno;
    map_page();
    attach_clock();
    attach_inheritance();
    errno = saved;
}

__attribute__((constructor)) static void start(void) { killpoint_attach(); }
