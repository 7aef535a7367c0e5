#include "watches/plan.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "ledger/store.h"

static const uint64_t SITE_MULTIPLIER = 0x100000001b3;

PER_PROCESS Orders orders;
PER_PROCESS pthread_once_t once;
PER_PROCESS Table sites, ordinals;

static int open_in_folder(const char *name, int flags) {
    char path[sizeof settings()->directory + 64];
    snprintf(path, sizeof path, "%s/%s", settings()->directory, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

int plan_create_file(const char *suffix) {
    char name[48];
    snprintf(name, sizeof name, "%d.%s", getpid(), suffix);
    return open_in_folder(name, O_RDWR | O_CREAT | O_TRUNC);
}

static void load(void) {
    int plan = open_in_folder("plan", O_RDONLY), answers = plan_create_file("answers");
    off_t size = plan < 0 || answers < 0 ? 0 : lseek(plan, 0, SEEK_END);
    if (size > 0 && !posix_fallocate(answers, 0, size)) {
        Order *copy = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, answers, 0);
        if (copy != MAP_FAILED && pread(plan, copy, (size_t)size, 0) == size)
            orders = (Orders){copy, copy + (size_t)size / sizeof *copy};
    }
    if (plan >= 0) close(plan);
    if (answers >= 0) close(answers);
}

Orders plan_orders(void) {
    pthread_once(&once, load);
    return orders;
}

/* Only offsets and lines, which are the same in every run and which a session keeps. */
static uint64_t hash_of_stacks(Ref native, Ref python) {
    uint64_t hash = 1;
    const Blob *blob = store_blob_at(native);
    for (size_t at = 0; blob && at < blob->size; at += sizeof(NativeFrame)) {
        NativeFrame frame;
        memcpy(&frame, blob->bytes + at, sizeof frame);
        if (frame.module) hash = hash * SITE_MULTIPLIER + frame.offset;
    }
    for (PythonFrame frame = {.caller = python}; (blob = store_blob_at(frame.caller));) {
        memcpy(&frame, blob->bytes, sizeof frame);
        hash = hash * SITE_MULTIPLIER + (uint32_t)frame.line;
    }
    return hash;
}

uint64_t plan_site_of(const Event *event) {
    uint64_t key = ((uint64_t)event->python << 32 | event->stack) + 1, hash = table_get(&sites, key);
    if (!hash) table_put(&sites, key, hash = hash_of_stacks(event->stack, event->python));
    return hash * SITE_MULTIPLIER + event->type;
}

static void match(Mark *mark, const Event *event, uint64_t site, uint64_t ordinal) {
    if (mark->site != site || mark->number || ordinal < mark->ordinal || event->number < mark->earliest_number) return;
    if (event->type == EVENT_ALLOCATION) mark->address = ((const Allocation *)event)->address;
    STORE(mark->thread, event->thread);
    STORE(mark->number, event->number);
}

COLD void plan_match(const Event *event) {
    uint64_t site = plan_site_of(event), ordinal = table_get(&ordinals, site);
    table_put(&ordinals, site, ordinal + 1);
    for (Orders left = plan_orders(); left.begin < left.end; left.begin++) {
        match(&left.begin->at, event, site, ordinal);
        match(&left.begin->buffer, event, site, ordinal);
    }
}
