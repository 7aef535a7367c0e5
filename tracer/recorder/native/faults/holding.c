#include "faults/holding.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t KILL_DELAY_NS = 15000000000;
static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};
static struct sigaction usual_actions[COUNT(ending_signals)];

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS int holds, holder, folder;
PER_PROCESS bool put_off[NSIG], left_group;

static void put_signal_off(int number) { STORE(put_off[number], true); }
static int open_folder(void) { return open(settings()->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

/* SIGKILL cannot be put off. A launcher above tracer sends it to a process group, which we leave. One below
 * tracer has the recorder too, and its `kill` waits for the lock on the ledgers' folder. */
static void take_shelter(void) {
    const struct sigaction later = {.sa_handler = put_signal_off, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT(ending_signals); i++) sigaction(ending_signals[i], &later, &usual_actions[i]);
    left_group = getpgrp() == settings()->launchers_group && !setpgid(0, 0);
    if ((folder = open_folder()) >= 0) flock(folder, LOCK_SH);
}

static void leave_shelter(void) {
    if (folder >= 0) flock(folder, LOCK_UN), close(folder);
    if (left_group) setpgid(0, settings()->launchers_group);
    for (size_t i = 0; i < COUNT(ending_signals); i++) sigaction(ending_signals[i], &usual_actions[i], NULL);
    for (size_t i = 0; i < COUNT(ending_signals); i++)
        if (EXCHANGE(put_off[ending_signals[i]], false)) kill(getpid(), ending_signals[i]);
}

void hold_begin(void) {
    pthread_mutex_lock(&lock);
    if (!holds) take_shelter();
    STORE(holder, getpid());
    ADD(holds, 1);
    pthread_mutex_unlock(&lock);
}

void hold_end(void) {
    pthread_mutex_lock(&lock);
    if (!ADD(holds, -1)) leave_shelter();
    pthread_mutex_unlock(&lock);
}

/* The child of a vfork shares these variables, and is not held. */
bool is_held(void) { return LOAD(holds) && LOAD(holder) == getpid(); }

static void wait_for_held_processes(void) {
    int before = errno, ledgers = open_folder();
    if (ledgers >= 0) {
        uint64_t deadline = now_ns() + KILL_DELAY_NS;
        while (flock(ledgers, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK && now_ns() < deadline) sleep_us(5000);
        flock(ledgers, LOCK_UN);
        close(ledgers);
    }
    errno = before;
}

EXPORT int kill(pid_t target, int number) {
    if (number == SIGKILL && settings()->directory[0]) wait_for_held_processes();
    return (int)syscall(SYS_kill, target, number);
}

EXPORT int killpg(pid_t group, int number) { return group < 0 ? (errno = EINVAL, -1) : kill(-group, number); }
