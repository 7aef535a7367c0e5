#include "bounds/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* The file is opened each time, because a program may close or reuse descriptors that it does not own. */
bool file_put(const char *name, size_t offset, const void *bytes, size_t size) {
    char path[sizeof settings()->directory + 64];
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) || offset + size > limit.rlim_cur) return false; /* or SIGXFSZ would end us */
    snprintf(path, sizeof path, "%s/%d.%s", settings()->directory, getpid(), name);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return false;
    bool is_whole = pwrite(file, bytes, size, (off_t)offset) == (ssize_t)size;
    is_whole = !ftruncate(file, (off_t)(offset + (is_whole ? size : 0))) && is_whole;
    close(file);
    return is_whole;
}
