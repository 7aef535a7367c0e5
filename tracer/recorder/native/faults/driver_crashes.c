#include "faults/driver_crashes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/modules.h"
#include "base/process.h"
#include "base/signals.h"
#include "stacks/unwind.h"

enum { POLL_US = 20000, EXIT_HANDLERS_SECONDS = 3 };

static bool catching; /* a forked child has the handler too */
static struct sigaction programs_action;
PER_PROCESS bool is_exiting;
PER_PROCESS int exit_status;

static bool is_c_library(uintptr_t address) {
    Module module;
    return module_at(address, &module) && (strstr(module.name, "/libc.so") || strstr(module.name, "/libpthread.so"));
}

/* It began in the C library, as a thread does, and none of the program's code is on its stack. */
static bool is_drivers_thread(const ucontext_t *context) {
    Walked walked;
    unwind_from_signal(context, &walked);
    bool has_driver = false;
    for (size_t i = 0; i < walked.count; i++) {
        uintptr_t address = walked.addresses[i] - 1;
        if (module_is_driver(address)) has_driver = true;
        else if (!is_c_library(address) && !module_is_ours(address)) return false;
    }
    return has_driver && is_c_library(walked.addresses[walked.count - 1] - 1);
}

/* It must run before the driver's exit handlers, and the latest to be registered runs first. */
static void note_exit(int status, void *unused) {
    (void)unused;
    STORE(exit_status, status);
    STORE(is_exiting, true);
}

/* The driver's exit handler may wait for this thread for ever, so the thread then finishes the exit. */
static void outwait_program(void) {
    on_exit(note_exit, NULL);
    while (!LOAD(is_exiting)) sleep_us(POLL_US);
    sleep(EXIT_HANDLERS_SECONDS);
    fcloseall();
    syscall(SYS_exit_group, LOAD(exit_status));
}

static void on_segmentation_fault(int number, siginfo_t *info, void *context) {
    if (info->si_code != SI_USER && is_drivers_thread(context)) outwait_program();
    signal_pass_on(number, info, &programs_action);
}

static void stand_in_front(void) {
    struct sigaction ours = {.sa_sigaction = on_segmentation_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, current;
    if (__sigaction(SIGSEGV, NULL, &current) || current.sa_sigaction == on_segmentation_fault) return;
    programs_action = current;
    sigfillset(&ours.sa_mask);
    __sigaction(SIGSEGV, &ours, NULL);
}

void driver_crashes_catch(void) {
    STORE(catching, true);
    stand_in_front();
}

void driver_crashes_watch_exit(void) { on_exit(note_exit, NULL); }

void driver_crashes_stay_hidden(int number, struct sigaction *previous) {
    if (number != SIGSEGV || !LOAD(catching)) return;
    if (previous && previous->sa_sigaction == on_segmentation_fault) *previous = programs_action;
    stand_in_front();
}
