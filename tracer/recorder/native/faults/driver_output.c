/* What the driver prints. It announces a fault only so, to streams that the program may have redirected.
 * Those lines are there because of tracer, and are dropped. The text of a failed assertion is the
 * program's, and is also kept in the ledger. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/modules.h"
#include "faults/notices.h"
#include "faults/repeats.h"
#include "ledger/store.h"

int __vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments);
size_t _IO_fwrite(const void *data, size_t size, size_t count, FILE *stream); /* glibc's other name for fwrite */

/* A sanitizer's runtime may stand between the driver and us, and then only the text shows who prints. */
static bool is_drivers(const char *text, void *caller) {
    return settings()->directory[0] && (module_is_driver((uintptr_t)caller) || module_is_driver((uintptr_t)text));
}

/* An assertion's line comes in pieces, from the driver's own thread or from one that is waiting in it. */
static void keep_error(const char *format, va_list arguments) {
    char *kept = store_header()->driver_errors;
    size_t length = strlen(kept);
    va_list again;
    va_copy(again, arguments);
    vsnprintf(kept + length, sizeof store_header()->driver_errors - length, format, again);
    va_end(again);
}

static int print(FILE *stream, int flag, const char *format, va_list arguments, void *caller) {
    if (strstr(format, "CUDA_DEVICE_WAITS_ON_EXCEPTION") && is_drivers(format, caller)) return notices_exception(DRIVER_WAITS), 0;
    if (stream == stderr && store_exists() && is_drivers(format, caller)) {
        keep_error(format, arguments);
        if (repeats_take(format, arguments)) return 0;
    }
    return __vfprintf_chk(stream, flag, format, arguments);
}

EXPORT int fprintf(FILE *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int written = print(stream, 0, format, arguments, __builtin_return_address(0));
    va_end(arguments);
    return written;
}

EXPORT int vfprintf(FILE *stream, const char *format, va_list arguments) {
    return print(stream, 0, format, arguments, __builtin_return_address(0));
}

EXPORT int __fprintf_chk(FILE *stream, int flag, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int written = print(stream, flag, format, arguments, __builtin_return_address(0));
    va_end(arguments);
    return written;
}

/* With a core, driver 580 may give the program another error than it would have, or none at all. */
EXPORT size_t fwrite(const void *data, size_t size, size_t count, FILE *stream) {
    static const char START[] = "Starting GPU coredump";
    if (stream == stderr && settings()->dumps_core && memmem(data, size * count, START, strlen(START)) &&
        is_drivers(data, __builtin_return_address(0)))
        return notices_exception(DRIVER_DUMPS_CORE), count;
    return _IO_fwrite(data, size, count, stream);
}
