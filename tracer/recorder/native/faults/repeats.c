/* The driver prints a failed assertion once for each thread, which would push the report off a screen. There,
 * only the first few lines of each assertion are shown. A file or a pipe gets them all.
 *
 * The driver prints one line at a time, in pieces. There is no lock, as a thread may be made to leave midway. */
#include "faults/repeats.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/table.h"
#include "faults/running_tests.h"
#include "ledger/store.h"

enum { LINES_SHOWN = 3 };
static const char LEFT_OUT[] = "tracer: more threads failed this assertion; their lines are left out on a screen\n";

PER_PROCESS char line[16 << 10];
PER_PROCESS struct {
    uint64_t assertion, lines;
} seen[16];

static bool tracer_has_terminal(void) {
    char link[40], target[16] = "";
    snprintf(link, sizeof link, "/proc/%d/fd/2", settings()->controller);
    return readlink(link, target, sizeof target - 1) > 0 && has_prefix(target, (const char *[]){"/dev/pts/", "/dev/tty", NULL});
}

/* A Jupyter kernel shows its standard error under the cell, and pytest shows what it captured when it ends. */
static bool is_screen(void) {
    static const char KERNEL[] = "ipykernel_launcher";
    const Header *header = store_header();
    return isatty(STDERR_FILENO) || (is_running_a_test() && tracer_has_terminal()) ||
           memmem(header->command, smaller(header->command_size, sizeof header->command), KERNEL, sizeof KERNEL);
}

static uint64_t hash_text(uint64_t hash, const char *from, const char *to) {
    while (from < to) hash = hash_with(hash, (uint8_t)*from++);
    return hash;
}

/* How many lines this one's assertion has had, whichever threads they name; 0 for any other line. */
static uint64_t count_line(void) {
    const char *thread = strstr(line, ": block: ["), *condition = thread ? strstr(thread, "] Assertion `") : NULL;
    if (!condition) return 0;
    uint64_t assertion = hash_text(hash_text(1, line, thread), condition, condition + strlen(condition));
    for (size_t i = 0; i < COUNT(seen); i++)
        if (!seen[i].lines || seen[i].assertion == assertion) return seen[i].assertion = assertion, ++seen[i].lines;
    return 0;
}

bool repeats_take(const char *format, va_list arguments) {
    size_t length = strnlen(line, sizeof line - 1);
    if (!length && !is_screen()) return false;
    va_list again;
    va_copy(again, arguments);
    int added = vsnprintf(line + length, sizeof line - length, format, again);
    va_end(again);
    bool fits = added >= 0 && length + (size_t)added < sizeof line;
    if (!fits) line[length] = '\0';
    else if (!added || line[length + (size_t)added - 1] != '\n') return true;
    uint64_t lines = fits ? count_line() : 0;
    if (lines <= LINES_SHOWN + 1) fputs(lines <= LINES_SHOWN ? line : LEFT_OUT, stderr);
    line[0] = '\0';
    return fits;
}
