#include "base/process.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__thread Thread this_thread;
static _Alignas(CACHE_LINE) Settings current;

#define CLEAR_SECTION(name)                                                                    \
    extern __attribute__((visibility("hidden"), weak)) char __start_##name[], __stop_##name[]; \
    memset(__start_##name, 0, (size_t)(__stop_##name - __start_##name))

static void start_afresh(void) {
    CLEAR_SECTION(per_process);
    CLEAR_SECTION(hot_state);
    CLEAR_SECTION(digest_state);
    this_thread.id = 0;
}

/* Not strtol, which glibc 2.38 redirects to a symbol that older releases lack. */
static uint64_t number_in(const char *variable) {
    uint64_t value = 0;
    for (const char *digit = getenv(variable); digit && *digit >= '0' && *digit <= '9'; digit++)
        value = value * 10 + (unsigned)(*digit - '0');
    return value;
}

static void load_settings(void) {
    const char *directory = getenv("TRACER_DIRECTORY");
    if (directory && strlen(directory) < sizeof current.directory) strcpy(current.directory, directory);
    current.memcheck = number_in("TRACER_MEMCHECK");
    current.align = number_in("TRACER_ALIGN");
    current.pools_off = number_in("TRACER_POOLS_OFF");
    current.armed = number_in("TRACER_ARMED");
    current.checks_bounds = number_in("TRACER_CHECKS_BOUNDS");
    current.dumps_core = number_in("TRACER_DUMPS_CORE");
    current.paces = number_in("TRACER_PACES");
    current.launchers_group = (int)number_in("TRACER_LAUNCHERS_GROUP");
    current.watches = number_in("TRACER_WATCHES");
    current.follows_host_bytes = number_in("TRACER_FOLLOWS_HOST_BYTES");
    current.hold = number_in("TRACER_HOLD");
    current.patch_exits = number_in("TRACER_PATCH_EXITS");
    current.controller = (int)number_in("TRACER_CONTROLLER");
    current.trap_at = number_in("TRACER_TRAP_AT");
    pthread_atfork(NULL, NULL, start_afresh);
    STORE(current.is_loaded, true);
}

/* Loaded on first use, since another library's constructor may call the driver before ours has run. */
const Settings *settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (__builtin_expect(!LOAD(current.is_loaded), 0)) pthread_once(&once, load_settings);
    return &current;
}

uint32_t thread_id(void) {
    if (__builtin_expect(!this_thread.id, 0)) this_thread.id = (uint32_t)syscall(SYS_gettid);
    return this_thread.id;
}

uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

void sleep_us(unsigned microseconds) { nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000L}, NULL); }

bool start_thread(void *(*work)(void *), void *argument) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, work, argument) == 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

void *map_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

bool has_prefix(const char *name, const char *const *prefixes) {
    while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes))) prefixes++;
    return *prefixes;
}

void tell_user(const char *line) {
    if (write(STDERR_FILENO, line, strlen(line)) < 0) return;
}
