/* Any word that points into private memory is taken for a pointer. Device files are never read: touching
 * managed memory would move it, or wait for a GPU that has stopped. */
#include "snapshots/frames_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/table.h"

enum { WORD = sizeof(uintptr_t), RED_ZONE = 128, OBJECT_BYTES = 512, LARGE_OBJECT_BYTES = 2 * PAGE, CHASE_DEPTH = 3 };
enum { SCANNED_DATA_PAGES = 4 };
enum { STACK_PAGES = 2048, PROGRAM_DATA_PAGES = 64, LIBRARY_DATA_PAGES = 8, DATA_PAGES = 256, CHASED_PAGES = 512 };

bool read_safely(void *into, uintptr_t address, size_t size) {
    struct iovec to = {into, size}, from = {(void *)address, size};
    return syscall(SYS_process_vm_readv, thread_id(), &to, 1L, &from, 1L, 0L) == (long)size;
}

static uint64_t next_number(const char **text, unsigned base) {
    uint64_t value = 0;
    for (char c; (c = *(*text)++) >= '0' && c != ':';) value = value * base + (unsigned)(c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE   NAME". */
static void add_region(Pages *pages, const char *line) {
    Region region = {0};
    region.start = next_number(&line, 16);
    region.end = next_number(&line, 16);
    bool is_private = line[0] == 'r' && line[3] == 'p';
    region.is_writable = line[1] == 'w';
    region.is_code = line[2] == 'x';
    line += sizeof "rwxp";
    for (int skipped = 0; skipped < 3; skipped++) next_number(&line, 16);
    region.inode = next_number(&line, 10);
    while (*line == ' ') line++;
    bool is_device = !strncmp(line, "/dev/", 5) && strncmp(line, "/dev/shm/", 9);
    if (is_private && !is_device && (region.inode || region.is_writable)) pages->regions[pages->region_count++] = region;
}

static void read_regions(Pages *pages) {
    int maps = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0) return;
    for (ssize_t size; (size = read(maps, pages->maps + pages->maps_size, MAX_MAPS_BYTES - 1 - pages->maps_size)) > 0;)
        pages->maps_size += (size_t)size;
    close(maps);
    for (const char *line = pages->maps, *end; (end = strchr(line, '\n')) && pages->region_count < MAX_REGIONS; line = end + 1)
        add_region(pages, line);
}

static Region *region_at(Pages *pages, uintptr_t address) {
    size_t low = 0, high = pages->region_count;
    if (!high || address < pages->regions[0].start || address >= pages->regions[high - 1].end) return NULL;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address < pages->regions[middle].start) high = middle;
        else if (address >= pages->regions[middle].end) low = middle + 1;
        else return &pages->regions[middle];
    }
    return NULL;
}

/* The copy of the page that holds `address`, made now if need be. */
static const uintptr_t *page_at(Pages *pages, uintptr_t address) {
    address -= address % PAGE;
    size_t slot = hash_with(0, address) % COUNT(pages->slots);
    for (; pages->slots[slot]; slot = (slot + 1) % COUNT(pages->slots))
        if (pages->addresses[pages->slots[slot] - 1] == address) return pages->pages[pages->slots[slot] - 1];
    size_t index = pages->page_count;
    if (index >= pages->page_limit || !region_at(pages, address) || !read_safely(pages->pages[index], address, PAGE)) return NULL;
    pages->addresses[index] = address;
    pages->slots[slot] = (uint16_t)++pages->page_count;
    return pages->pages[index];
}

static void follow(Pages *pages, uintptr_t word, bool is_on_stack) {
    Region *region = region_at(pages, word);
    if (region && region->is_code && is_on_stack) region->is_wanted = true;
    if (!region || !region->is_writable || pages->lead_count == MAX_LEADS) return;
    uintptr_t *seen = &pages->seen[hash_with(0, word) % COUNT(pages->seen)];
    if (*seen != word) pages->leads[pages->lead_count++] = *seen = word;
}

typedef enum { KEEP, SCAN, SCAN_STACK } Use;

static void take(Pages *pages, uintptr_t start, uintptr_t end, Use use) {
    for (uintptr_t at = start - start % WORD; at < end;) {
        const uintptr_t *page = page_at(pages, at);
        if (!page) return;
        uintptr_t next = smaller(end, round_up(at + 1, PAGE));
        for (; use != KEEP && at < next; at += WORD) follow(pages, page[at % PAGE / WORD], use == SCAN_STACK);
        at = next;
    }
}

/* A module's data follows its code, and its zeroed data may go on in a region with no file. */
static void take_data(Pages *pages, const Region *code, bool is_program) {
    size_t bytes = (is_program ? PROGRAM_DATA_PAGES : LIBRARY_DATA_PAGES) * PAGE;
    for (const Region *data = code + 1; data < pages->regions + pages->region_count; data++) {
        bool is_zeroed = !data->inode && data->start == data[-1].end;
        if (data->inode != code->inode && !is_zeroed) return;
        if (!data->is_writable) continue;
        take(pages, data->start, smaller(data->end, data->start + bytes), KEEP);
        if (is_program) take(pages, data->start, smaller(data->end, data->start + SCANNED_DATA_PAGES * PAGE), SCAN);
        if (is_zeroed) return;
        /* Small variables come after large arrays as often as before them. */
        take(pages, larger(data->start + bytes, data->end - bytes), data->end, KEEP);
    }
}

void pages_collect(Pages *pages, uintptr_t sp, const uint64_t *registers, size_t register_count) {
    read_regions(pages);
    const Region *stack = region_at(pages, sp), *program = region_at(pages, getauxval(AT_ENTRY));
    if (!stack) return;
    pages->page_limit = STACK_PAGES;
    for (size_t i = 0; i < register_count; i++) follow(pages, registers[i], true);
    take(pages, larger(stack->start, sp - RED_ZONE), stack->end, SCAN_STACK);

    pages->page_limit = pages->page_count + DATA_PAGES;
    if (program) take_data(pages, program, true);
    for (const Region *code = pages->regions; code < pages->regions + pages->region_count; code++)
        if (code->is_wanted && code != program) take_data(pages, code, false);

    pages->page_limit = pages->page_count + CHASED_PAGES;
    for (size_t depth = 1, next = 0; depth <= CHASE_DEPTH; depth++)
        for (size_t end = pages->lead_count; next < end; next++)
            take(pages, pages->leads[next], pages->leads[next] + OBJECT_BYTES, depth < CHASE_DEPTH ? SCAN : KEEP);
    /* A debugger reads an object whole or not at all. */
    for (size_t i = 0; i < pages->lead_count; i++) take(pages, pages->leads[i], pages->leads[i] + LARGE_OBJECT_BYTES, KEEP);
}
