/* glibc keeps a signal for changing every thread's user id, and lets no program block or handle it. That
 * makes it the one signal that reaches any thread, so we share it, behind glibc's back. */
#include "driver/interruption.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/modules.h"

enum { SIGNAL_OF_GLIBC = 33 };

typedef struct {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
} KernelAction;

static KernelAction glibcs;
static void (*wanted)(bool);
static Module c_library, loader;

#if defined __x86_64__
static const uint8_t SYSTEM_CALL[] = {0x0f, 0x05};
static uintptr_t pc_of(const ucontext_t *context) { return (uintptr_t)context->uc_mcontext.gregs[REG_RIP]; }
#elif defined __aarch64__
static const uint8_t SYSTEM_CALL[] = {0x01, 0x00, 0x00, 0xd4};
static uintptr_t pc_of(const ucontext_t *context) { return context->uc_mcontext.pc; }
#endif

/* An interrupted system call is either behind the PC, or under it and about to be made again. */
static bool is_at_work_in(const Module *module, uintptr_t pc) {
    const uint8_t *code = (const uint8_t *)pc;
    return pc >= module->start && pc < module->end && memcmp(code, SYSTEM_CALL, sizeof SYSTEM_CALL) &&
           memcmp(code - sizeof SYSTEM_CALL, SYSTEM_CALL, sizeof SYSTEM_CALL);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    if (info->si_code == SI_QUEUE) LOAD(wanted)(is_at_work_in(&c_library, pc_of(context)) || is_at_work_in(&loader, pc_of(context)));
    else if (glibcs.flags & SA_SIGINFO) glibcs.handler(number, info, context);
}

void interruptions_begin(void (*action)(bool)) {
    if (EXCHANGE(wanted, action)) return;
    module_at((uintptr_t)getauxval, &c_library);
    module_at(getauxval(AT_BASE), &loader);
    /* glibc sets its handler as it starts a second thread, with the restorer that the kernel may need. */
    syscall(SYS_rt_sigaction, SIGNAL_OF_GLIBC, NULL, &glibcs, sizeof glibcs.mask);
    KernelAction ours = {on_signal, glibcs.flags | SA_SIGINFO | SA_RESTART, glibcs.restorer, 0};
    syscall(SYS_rt_sigaction, SIGNAL_OF_GLIBC, &ours, NULL, sizeof ours.mask);
}

void interruption_left(void) {
    uint64_t signals = 1ULL << (SIGNAL_OF_GLIBC - 1);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, NULL, sizeof signals);
}

bool interrupt_thread(uint32_t thread) {
    siginfo_t info = {.si_signo = SIGNAL_OF_GLIBC, .si_code = SI_QUEUE};
    return thread && !syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, SIGNAL_OF_GLIBC, &info);
}
