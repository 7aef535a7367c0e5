/* Which test made each call. pytest names the running test in a variable, and by the time that a fault shows it
 * may have gone on to another. So each change is noted in PID.tests, which ../../running_tests.py reads. */
#include "faults/running_tests.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/loader.h"
#include "ledger/store.h"

static const char VARIABLE[] = "PYTEST_CURRENT_TEST";
PER_PROCESS bool active;

bool is_running_a_test(void) { return LOAD(active); }

static void note_change(const char *name, const char *value) {
    if (strcmp(name, VARIABLE) || !settings()->directory[0]) return;
    STORE(active, *value != '\0');
    int before = errno;
    char path[sizeof settings()->directory + 32];
    snprintf(path, sizeof path, "%s/%d.tests", settings()->directory, getpid());
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (descriptor >= 0) {
        dprintf(descriptor, "%" PRIu64 " %s%c", store_exists() ? LOAD(store_header()->events) : 0, value, '\0');
        close(descriptor);
    }
    errno = before;
}

EXPORT int setenv(const char *name, const char *value, int overwrite) {
    static int (*real)(const char *, const char *, int);
    if (!LOAD(real)) STORE(real, real_dlsym(RTLD_NEXT, "setenv"));
    int result = real(name, value, overwrite);
    if (!result) note_change(name, value);
    return result;
}

EXPORT int unsetenv(const char *name) {
    static int (*real)(const char *);
    if (!LOAD(real)) STORE(real, real_dlsym(RTLD_NEXT, "unsetenv"));
    int result = real(name);
    if (!result) note_change(name, "");
    return result;
}
