#include "hooks/ending.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "calls/history.h"
#include "calls/waits.h"
#include "faults/notices.h"
#include "guards/guards.h"
#include "ledger/contexts.h"

HOT_STATE int watcher; /* our process id, while the handler is registered */
PER_PROCESS bool begun;

static void finish_gpu_work(void *const *frame) {
    if (LOAD(watcher) != getpid()) return;
    STORE(begun, true);
    for (size_t i = 0; i < MAX_CONTEXTS; i++) {
        Context *context = context_at(i);
        Call call;
        if (!context || !call_enter(&call, API_EXIT, frame)) continue;
        CUresult result = context_settle(&call, context);
        if (result == CUDA_SUCCESS) guards_check(&call, context);
        call_leave(&call, result);
    }
    history_finish_following();
    STORE(watcher, 0); /* a later exit handler may launch again */
}

static void on_exit_call(void) {
    notices_wait();
    finish_gpu_work(__builtin_frame_address(0));
    notices_wait();
}

void ending_watch(void) {
    if (!LOAD(watcher) && !EXCHANGE(watcher, getpid())) atexit(on_exit_call);
}

bool ending_has_begun(void) { return LOAD(begun); }

__attribute__((destructor)) static void before_unload(void) { notices_wait(); }

/* Python's multiprocessing ends its workers this way. So do signal handlers, where calling the driver
 * could deadlock; those are known by the signal that is blocked while they run. */
EXPORT void _exit(int status) {
    sigset_t blocked;
    sigemptyset(&blocked);
    if (LOAD(watcher) && !sigprocmask(SIG_BLOCK, NULL, &blocked) && sigisemptyset(&blocked))
        finish_gpu_work(__builtin_frame_address(0));
    notices_wait();
    for (;;) syscall(SYS_exit_group, status);
}

EXPORT void _Exit(int status) { _exit(status); }
