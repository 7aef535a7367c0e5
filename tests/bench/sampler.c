/* Notes where some threads of this process are, at a steady rate of real time. It needs no perf events. */
#include <signal.h>
#include <stdint.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { MAX_SAMPLES = 1 << 18, PERIOD_NS = 997 * 1000 };

struct {
    uint64_t thread, pc;
} samples[MAX_SAMPLES];
int sample_count;

static void take_sample(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    int index = __atomic_fetch_add(&sample_count, 1, __ATOMIC_RELAXED);
    if (index >= MAX_SAMPLES) _exit(1);
    samples[index].thread = (uint64_t)gettid();
    samples[index].pc = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* Returns 0, or -1 on failure. */
int start_sampling(int thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = thread};
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    timer_t timer;
    if (sigaction(SIGPROF, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, &timer)) return -1;
    return timer_settime(timer, 0, &(struct itimerspec){{0, PERIOD_NS}, {0, PERIOD_NS}}, NULL);
}
