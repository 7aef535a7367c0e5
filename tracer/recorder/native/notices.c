/* Each notice is one connection: a byte for its kind, answered by a byte that releases the process. */
#include "notices.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "modules.h"

PER_PROCESS int unanswered, holder;
PER_PROCESS bool sent_exception, sent_fatal;

static int send_notice(char kind) {
    prctl(PR_SET_PTRACER, (unsigned long)settings()->controller, 0, 0, 0);
    /* Through a descriptor, since the directory's own path may not fit in a socket address. */
    int directory = open(settings()->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/notices", directory);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection >= 0 && (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, sizeof address)) ||
                            TEMP_FAILURE_RETRY(send(connection, &kind, 1, MSG_NOSIGNAL)) != 1)) {
        close(connection);
        connection = -1;
    }
    close(directory);
    return connection;
}

static bool is_released(int connection) {
    char answer;
    bool released = TEMP_FAILURE_RETRY(read(connection, &answer, 1)) == 1;
    close(connection);
    return released;
}

/* A launcher that tears the job down must not end the process before the debugger has seen it. Such
 * signals are put off until the release, and then have their usual effect. */
static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};
static struct sigaction usual_actions[COUNT(ending_signals)];
PER_PROCESS bool put_off[NSIG];
PER_PROCESS pthread_mutex_t answers_lock;

static void put_signal_off(int number) { STORE(put_off[number], true); }

static void expect_answer(void) {
    const struct sigaction later = {.sa_handler = put_signal_off, .sa_flags = SA_RESTART};
    pthread_mutex_lock(&answers_lock);
    for (size_t i = 0; !unanswered && i < COUNT(ending_signals); i++) sigaction(ending_signals[i], &later, &usual_actions[i]);
    STORE(holder, getpid());
    ADD(unanswered, 1);
    pthread_mutex_unlock(&answers_lock);
}

static void answered(void) {
    pthread_mutex_lock(&answers_lock);
    bool last = unanswered == 1;
    for (size_t i = 0; last && i < COUNT(ending_signals); i++) sigaction(ending_signals[i], &usual_actions[i], NULL);
    ADD(unanswered, -1);
    pthread_mutex_unlock(&answers_lock);
    for (size_t i = 0; last && i < COUNT(ending_signals); i++)
        if (EXCHANGE(put_off[ending_signals[i]], false)) kill(getpid(), ending_signals[i]);
}

void notices_wait(void) {
    /* The child of a vfork shares these variables, and has nothing to wait for. */
    while (LOAD(unanswered) && LOAD(holder) == getpid()) sleep_us(2000);
}

bool notices_sent(void) { return LOAD(sent_exception) || LOAD(sent_fatal); }

void notices_fatal(void) {
    expect_answer();
    int connection = EXCHANGE(sent_fatal, true) ? -1 : send_notice('f');
    if (connection >= 0 && settings()->hold) is_released(connection);
    else if (connection >= 0) close(connection);
    answered();
    if (settings()->hold) notices_wait();
}

/* The driver would wait for a debugger for ever, and keep the GPU meanwhile. */
static void *watch(void *connection) {
    if (!is_released((int)(intptr_t)connection)) kill(getpid(), SIGKILL);
    answered();
    return NULL;
}

static void notify_exception(void) {
    if (EXCHANGE(sent_exception, true)) return;
    expect_answer();
    int connection = send_notice('e');
    if (connection >= 0 && start_thread(watch, (void *)(intptr_t)connection)) return;
    tell_user("tracer: a GPU fault stopped this process, and tracer is no longer there to examine it; ending it\n");
    kill(getpid(), SIGKILL);
}

/* The driver announces its wait only by printing, to a stream that the program may have redirected. */
static bool swallowed(const char *format, void *caller) {
    if (!strstr(format, "CUDA_DEVICE_WAITS_ON_EXCEPTION") || !settings()->directory[0] ||
        !(module_is_driver((uintptr_t)caller) || module_is_driver((uintptr_t)format)))
        return false;
    notify_exception();
    return true;
}

int __vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments);

EXPORT int fprintf(FILE *stream, const char *format, ...) {
    if (swallowed(format, __builtin_return_address(0))) return 0;
    va_list arguments;
    va_start(arguments, format);
    int written = __vfprintf_chk(stream, 0, format, arguments);
    va_end(arguments);
    return written;
}

/* A sanitizer's runtime comes before us, and turns the driver's fprintf into this. */
EXPORT int vfprintf(FILE *stream, const char *format, va_list arguments) {
    return swallowed(format, __builtin_return_address(0)) ? 0 : __vfprintf_chk(stream, 0, format, arguments);
}

EXPORT int __fprintf_chk(FILE *stream, int flag, const char *format, ...) {
    if (swallowed(format, __builtin_return_address(0))) return 0;
    va_list arguments;
    va_start(arguments, format);
    int written = __vfprintf_chk(stream, flag, format, arguments);
    va_end(arguments);
    return written;
}
