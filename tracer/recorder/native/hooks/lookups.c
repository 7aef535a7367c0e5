#include "hooks/lookups.h"

#include <string.h>

#include "base/loader.h"
#include "base/modules.h"
#include "driver/functions.h"
#include "driver/gates.h"

enum { NEWEST_CHECKED_VERSION = 13050 };

typedef struct {
    void *hook;
    int since;
    enum { ANY_STREAM, LEGACY_STREAM, PER_THREAD_STREAM } stream;
} Entry;

static const Entry entries[DRIVER_API_COUNT] = {
#define WRAPPED(symbol, api, since, parameters) [API_##symbol] = {symbol, since, ANY_STREAM},
#define STREAMED(symbol, suffix, api, since, parameters) \
    [API_##symbol] = {symbol, since, LEGACY_STREAM}, [API_##symbol##suffix] = {symbol##suffix, since, PER_THREAD_STREAM},
#define CALLED(symbol, api, since, parameters) [API_##symbol] = {NULL, since, ANY_STREAM},
#include "driver/entry_points.def"
};

static Api api_of(const Entry *entry) { return (Api)(entry - entries); }

static void *wrap(const Entry *entry, void *function) {
    if (function != entry->hook) driver_adopt(api_of(entry), function);
    return entry->hook;
}

void *lookups_hook_for(void *handle, const char *symbol) {
    /* Only the driver's own function is wrapped: a library that forwards to it would call us again. */
    void *function = find_in_driver(symbol);
    if (!function || function != real_dlsym(handle, symbol)) return NULL;
    for (const Entry *entry = entries; entry < entries + DRIVER_API_COUNT; entry++)
        if (entry->hook && !strcmp(api_symbol(api_of(entry)), symbol)) return wrap(entry, function);
    return module_is_driver((uintptr_t)function) ? gate_for(symbol, function) : NULL; /* cuFile's names look alike */
}

static const Entry *entry_for(const char *api, int version, cuuint64_t flags) {
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const Entry *best = NULL;
    for (const Entry *entry = entries; entry < entries + DRIVER_API_COUNT; entry++) {
        if (entry->since > version || entry->stream == (per_thread ? LEGACY_STREAM : PER_THREAD_STREAM)) continue;
        if (!strcmp(api_name(api_of(entry)), api) && (!best || entry->since > best->since)) best = entry;
    }
    return best && best->hook ? best : NULL;
}

/* A newer toolkit may ask for a newer form of a function, whose parameters we cannot know. */
static bool has_checked_form(const char *api, void *function, int version, cuuint64_t flags) {
    void *checked = NULL;
    if (version <= NEWEST_CHECKED_VERSION) return true;
    REAL(cuGetProcAddress_v2)(api, &checked, NEWEST_CHECKED_VERSION, flags, NULL);
    return checked == function;
}

static CUresult substitute(CUresult result, const char *api, void **function, int version, cuuint64_t flags) {
    if (result != CUDA_SUCCESS || !function || !*function || this_thread.in_hook) return result;
    const Entry *entry = entry_for(api, version, flags);
    bool has_hook = entry && has_checked_form(api, *function, version, flags);
    *function = has_hook ? wrap(entry, *function) : gate_for(api, *function);
    return result;
}

CUresult cuGetProcAddress(const char *api, void **function, int version, cuuint64_t flags) {
    return substitute(REAL(cuGetProcAddress)(api, function, version, flags), api, function, version, flags);
}

CUresult cuGetProcAddress_v2(const char *api, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    CUresult result = REAL(cuGetProcAddress_v2)(api, function, version, flags, status);
    return substitute(result, api, function, version, flags);
}
