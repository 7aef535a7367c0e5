/* The file PID.KEY.frames is a Head, the process's map as text, the pages' addresses, the pages, and the
 * Python frames. recorder/thread_snapshots.py reads it. */
#include "snapshots/frames.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "snapshots/frames_memory.h"
#include "snapshots/python_locals.h"

typedef struct {
    uint64_t maps_size, page_count, python_size, has_floats;
    uint64_t registers[27]; /* these two as an x86-64 core has them; elsewhere only Python's frames are saved */
    uint8_t floats[512];
} Head;

typedef struct {
    Head head;
    PythonLocals python;
    Pages pages;
} Snapshot;

#ifdef __x86_64__

static void add_native(Snapshot *snapshot, const FrameMark *mark, const ucontext_t *interrupted) {
    Head *head = &snapshot->head;
    struct user_regs_struct at = {.rip = mark->pc, .rsp = mark->sp, .rbp = mark->bp, .rbx = mark->bx,
                                  .r12 = mark->r12, .r13 = mark->r13, .r14 = mark->r14, .r15 = mark->r15};
    if (interrupted) {
        const greg_t *saved = interrupted->uc_mcontext.gregs;
        at = (struct user_regs_struct){
            .rip = saved[REG_RIP] - 1, .rsp = saved[REG_RSP], .rbp = saved[REG_RBP], .rax = saved[REG_RAX],
            .rbx = saved[REG_RBX], .rcx = saved[REG_RCX], .rdx = saved[REG_RDX], .rsi = saved[REG_RSI],
            .rdi = saved[REG_RDI], .r8 = saved[REG_R8], .r9 = saved[REG_R9], .r10 = saved[REG_R10],
            .r11 = saved[REG_R11], .r12 = saved[REG_R12], .r13 = saved[REG_R13], .r14 = saved[REG_R14],
            .r15 = saved[REG_R15]};
        if ((head->has_floats = interrupted->uc_mcontext.fpregs != NULL))
            memcpy(head->floats, interrupted->uc_mcontext.fpregs, sizeof head->floats);
    }
    at.cs = 0x33; /* 64-bit code */
    _Static_assert(sizeof at == sizeof head->registers, "the registers of a core");
    memcpy(head->registers, &at, sizeof at);
    pages_collect(&snapshot->pages, at.rsp, head->registers, COUNT(head->registers));
}

#else

static void add_native(Snapshot *snapshot, const FrameMark *mark, const ucontext_t *interrupted) {
    (void)snapshot, (void)mark, (void)interrupted;
}

#endif

static char *put_number(char *text, uint32_t number) {
    if (number >= 10) text = put_number(text, number / 10);
    *text = (char)('0' + number % 10);
    return text + 1;
}

static bool write_snapshot(int file, Snapshot *snapshot) {
    Head *head = &snapshot->head;
    Pages *pages = &snapshot->pages;
    head->maps_size = pages->maps_size, head->page_count = pages->page_count, head->python_size = snapshot->python.size;
    struct iovec parts[] = {{head, sizeof *head},
                            {pages->maps, pages->maps_size},
                            {pages->addresses, pages->page_count * sizeof *pages->addresses},
                            {pages->pages, pages->page_count * PAGE},
                            {snapshot->python.records, snapshot->python.size}};
    size_t size = 0;
    for (size_t i = 0; i < COUNT(parts); i++) size += parts[i].iov_len;
    struct rlimit limit; /* passing it would kill the process */
    return !getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur && writev(file, parts, COUNT(parts)) == (ssize_t)size;
}

static void publish(uint32_t key, Snapshot *snapshot) {
    char draft[32], name[32];
    strcpy(put_number(draft, thread_id()), ".draft");
    strcpy(put_number(stpcpy(put_number(name, (uint32_t)getpid()), "."), key), ".frames");
    int folder = open(settings()->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0 || !write_snapshot(file, snapshot) || renameat(folder, draft, folder, name)) {
        unlinkat(folder, draft, 0);
        unlinkat(folder, name, 0); /* an earlier moment must not pass for this one */
    }
    if (file >= 0) close(file);
    close(folder);
}

static void save(uint32_t key, const FrameMark *mark, const ucontext_t *interrupted, const Thread *thread, const bool *still_there) {
    int before = errno;
    Snapshot *snapshot = settings()->directory[0] ? map_pages(sizeof *snapshot) : NULL;
    if (snapshot) {
        add_native(snapshot, mark, interrupted);
        python_locals_read(&snapshot->python, thread);
        if (LOAD(*still_there)) publish(key, snapshot);
        munmap(snapshot, sizeof *snapshot);
    }
    errno = before;
}

void frames_save(uint32_t key, const ucontext_t *interrupted) {
    FrameMark mark;
    frames_mark(&mark);
    save(key, &mark, interrupted, &this_thread, &(bool){true});
}

void frames_save_other(uint32_t key, const FrameMark *mark, const Thread *thread, const bool *still_there) {
    save(key, mark, NULL, thread, still_there);
}
