/* Each notice is one connection: a byte for its kind. The answer releases the process. It is the CUresult
 * that the driver would have given, in two bytes, or 0 where the controller cannot tell. */
#include "faults/notices.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "driver/gates.h"
#include "faults/callbacks.h"
#include "faults/driver_crashes.h"
#include "faults/holding.h"
#include "ledger/store.h"
#include "python/census.h"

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

/* With no controller, there is no answer to wait for. */
static CUresult await_answer(int connection) {
    uint16_t answer = 0;
    if (connection < 0) return 0;
    bool answered = TEMP_FAILURE_RETRY(recv(connection, &answer, sizeof answer, MSG_WAITALL)) == sizeof answer;
    close(connection);
    return answered ? answer : 0;
}

void notices_wait(void) {
    while (is_held()) sleep_us(2000);
}

bool notices_sent(void) { return LOAD(sent_exception) || LOAD(sent_fatal); }

static CUresult likeliest_error(void) {
    return strstr(store_header()->driver_errors, "] Assertion `") ? CUDA_ERROR_ASSERT : CUDA_ERROR_ILLEGAL_ADDRESS;
}

/* The hold ends first: the program may set its own signal handlers as soon as it has the error. */
static void *release(void *connection) {
    CUresult answer = await_answer((int)(intptr_t)connection);
    REPLACE(store_header()->fatal_result, 0, answer ? answer : likeliest_error());
    CUresult error = LOAD(store_header()->fatal_result); /* one that the driver has given comes first */
    driver_crashes_watch_exit();
    hold_end();
    gates_fail_with(error);
    callbacks_fail_with(error);
    return NULL;
}

void notices_exception(NoticeKind kind) {
    if (EXCHANGE(sent_exception, true)) return;
    hold_begin();
    gates_close();
    driver_crashes_catch();
    gates_save_launcher();
    census_take(gates_ask_for_gil);
    void *connection = (void *)(intptr_t)send_notice(kind);
    if (!start_thread(release, connection)) release(connection);
}

/* An armed driver may return error 717 first, and only then stop for the debugger. */
COLD void notices_fatal(void) {
    if (settings()->armed) {
        notices_exception(FATAL_RESULT);
    } else if (!LOAD(sent_exception)) {
        hold_begin();
        gates_save_launcher();
        census_take(gates_ask_for_gil);
        int connection = EXCHANGE(sent_fatal, true) ? -1 : send_notice(FATAL_RESULT);
        if (settings()->hold) await_answer(connection);
        else if (connection >= 0) close(connection);
        hold_end();
    }
    if (settings()->hold) notices_wait();
}
