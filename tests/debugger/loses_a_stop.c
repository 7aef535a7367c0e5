/* A SIGCONT comes while the debugger's SIGSTOP is pending in one thread. That thread waits in vfork, where it takes
 * no signal, and its child sends the SIGCONT. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static char status_file[64];

static void continue_parent_once_stopping(void) {
    static char status[4096];
    int file = open(status_file, O_RDONLY);
    if (write(STDOUT_FILENO, "ready\n", 6) < 0) return;
    while (pread(file, status, sizeof status - 1, 0) > 0 && !strstr(status, "SigPnd:\t0000000000040000")) usleep(1000);
    kill(getppid(), SIGCONT);
}

static void *lose_stop(void *unused) {
    snprintf(status_file, sizeof status_file, "/proc/%d/task/%d/status", getpid(), gettid());
    if (vfork() == 0) {
        continue_parent_once_stopping();
        _exit(0);
    }
    pause();
    return unused;
}

int main(void) {
    sigset_t all;
    pthread_t thread;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL); /* any other signal would end the debugger's wait too */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_create(&thread, NULL, lose_stop, NULL);
    sigdelset(&all, SIGUSR1);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (;;) usleep(1000);
}
