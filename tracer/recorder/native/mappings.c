#include "mappings.h"

#include <pthread.h>
#include <string.h>

/* A gap is as wide as its buffer, within these limits, so that a wrong stride lands in it too. */
enum { NARROWEST_GAP = 32 << 20, WIDEST_GAP = 1 << 30 };
enum { MAX_SPARES = 1024, SPARE_BYTES = 128 << 20, QUARANTINE_RANGES = 1024 };
static const uint64_t QUARANTINE_BYTES = 1ULL << 40; /* of addresses; a range holds no memory */

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS DeviceFacts facts[MAX_DEVICES];
PER_PROCESS bool has_facts[MAX_DEVICES];
PER_PROCESS uint64_t peers[MAX_DEVICES];

/* The arrays are not PER_PROCESS, which would make every fork touch them; their counts are. */
static Mapping spares[MAX_SPARES]; /* oldest first; one without a place is memory that is not mapped */
static Placement quarantine[QUARANTINE_RANGES];
PER_PROCESS size_t spare_count, spare_bytes, quarantined, released, quarantine_bytes;

static size_t attribute(CUdevice_attribute name, CUdevice device) {
    int value = 0;
    return REAL(cuDeviceGetAttribute)(&value, name, device) ? 0 : (size_t)value;
}

static DeviceFacts ask_driver(CUdevice device) {
    DeviceFacts found = {
        .texture_alignment = larger(256, attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, device)),
        .widest_access = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) >= 10 ? 32 : 16,
        .properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}}};
    found.properties.allocFlags.gpuDirectRDMACapable =
        attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device) != 0;
    if (attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, device))
        found.properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    if (!attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device) ||
        REAL(cuDeviceTotalMem_v2)(&found.total, device) ||
        REAL(cuMemGetAllocationGranularity)(&found.granule, &found.properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM))
        found.granule = 0;
    return found;
}

const DeviceFacts *device_facts(CUdevice device) {
    static const DeviceFacts unusable = {.texture_alignment = 512};
    if (device < 0 || device >= MAX_DEVICES) return &unusable;
    if (!LOAD(has_facts[device])) {
        pthread_mutex_lock(&lock);
        if (!has_facts[device]) facts[device] = ask_driver(device);
        STORE(has_facts[device], true);
        pthread_mutex_unlock(&lock);
    }
    return &facts[device];
}

static CUresult grant(const Mapping *mapping, CUdevice device) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return REAL(cuMemSetAccess)(mapping->place.mapped_start, mapping->size, &access, 1);
}

void mappings_add_peer(CUdevice device, CUdevice peer) {
    if (device != peer && (unsigned)device < MAX_DEVICES && (unsigned)peer < MAX_DEVICES)
        __atomic_or_fetch(&peers[device], 1ULL << peer, __ATOMIC_ACQ_REL);
}

void mapping_update_peers(Mapping *mapping) {
    uint64_t wanted = LOAD(peers[mapping->device]);
    for (uint64_t missing = wanted & ~mapping->peers; missing; missing &= missing - 1)
        grant(mapping, __builtin_ctzll(missing));
    mapping->peers = wanted;
}

static uint64_t span(Placement place) { return place.reserved_end - place.reserved_start; }
static void free_addresses(Placement place) { REAL(cuMemAddressFree)(place.reserved_start, span(place)); }

static bool place(Mapping *mapping) {
    size_t size = mapping->size, granule = facts[mapping->device].granule;
    size_t gap = round_up(smaller(larger(size, NARROWEST_GAP), WIDEST_GAP), granule);
    CUdeviceptr start;
    if (REAL(cuMemAddressReserve)(&start, size + 2 * gap, 0, 0, 0) == CUDA_SUCCESS) {
        mapping->place = (Placement){start + gap, start + gap + size, start, start + size + 2 * gap};
        mapping->peers = 0;
        if (REAL(cuMemMap)(start + gap, size, 0, mapping->memory, 0) == CUDA_SUCCESS) {
            if (grant(mapping, mapping->device) == CUDA_SUCCESS) return true;
            REAL(cuMemUnmap)(start + gap, size);
        }
        free_addresses(mapping->place);
    }
    REAL(cuMemRelease)(mapping->memory);
    return false;
}

static void unmap(Mapping *mapping) {
    if (!mapping->place.mapped_start) return;
    REAL(cuMemUnmap)(mapping->place.mapped_start, mapping->size);
    pthread_mutex_lock(&lock);
    while (quarantined - released == QUARANTINE_RANGES || quarantine_bytes > QUARANTINE_BYTES) {
        Placement oldest = quarantine[released++ % QUARANTINE_RANGES];
        quarantine_bytes -= span(oldest);
        free_addresses(oldest);
    }
    quarantine[quarantined++ % QUARANTINE_RANGES] = mapping->place;
    quarantine_bytes += span(mapping->place);
    pthread_mutex_unlock(&lock);
    mapping->place = (Placement){0};
}

static void destroy(Mapping *mapping) {
    unmap(mapping);
    REAL(cuMemRelease)(mapping->memory);
}

static Mapping remove_spare(size_t index) {
    Mapping spare = spares[index];
    memmove(spares + index, spares + index + 1, (--spare_count - index) * sizeof *spares);
    spare_bytes -= spare.size;
    return spare;
}

/* Called and returns with the lock. */
static void drop_oldest_spare(void) {
    Mapping oldest = remove_spare(0);
    pthread_mutex_unlock(&lock);
    destroy(&oldest);
    pthread_mutex_lock(&lock);
}

bool mapping_from_spares(Mapping *mapping, CUdevice device, size_t size) {
    pthread_mutex_lock(&lock);
    size_t found = spare_count;
    for (size_t i = spare_count; i--;) {
        if (spares[i].size != size || spares[i].device != device) continue;
        found = i;
        if (spares[i].place.mapped_start) break;
    }
    bool taken = found < spare_count;
    if (taken) *mapping = remove_spare(found);
    pthread_mutex_unlock(&lock);
    return taken && (mapping->place.mapped_start || place(mapping));
}

bool mapping_create(Mapping *mapping, CUdevice device, size_t size) {
    *mapping = (Mapping){.size = size, .device = device};
    CUmemAllocationProp plain = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = facts[device].properties.location};
    CUresult result = REAL(cuMemCreate)(&mapping->memory, size, &facts[device].properties, 0);
    /* A container may forbid the sharing that the device offers. */
    if (result && result != CUDA_ERROR_OUT_OF_MEMORY) result = REAL(cuMemCreate)(&mapping->memory, size, &plain, 0);
    return result == CUDA_SUCCESS && place(mapping);
}

bool mapping_export(const Mapping *mapping, int *descriptor) {
    return !REAL(cuMemExportToShareableHandle)(descriptor, mapping->memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
}

bool mapping_import(Mapping *mapping, CUdevice device, size_t size, int descriptor) {
    *mapping = (Mapping){.size = size, .device = device, .imported = true};
    return !REAL(cuMemImportFromShareableHandle)(&mapping->memory, (void *)(intptr_t)descriptor,
                                                 CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) &&
           place(mapping);
}

void mapping_recycle(Mapping *mapping) {
    /* With a framework's pool switched off, the spares do its job. */
    size_t total = facts[mapping->device].total;
    size_t limit = settings()->memcheck == MEMCHECK_TENSORS ? total / 4 : smaller(SPARE_BYTES, total / 64);
    if (mapping->size > limit || mapping->imported) {
        destroy(mapping);
        return;
    }
    pthread_mutex_lock(&lock);
    while (spare_count == MAX_SPARES || spare_bytes + mapping->size > limit) drop_oldest_spare();
    spares[spare_count++] = *mapping;
    spare_bytes += mapping->size;
    pthread_mutex_unlock(&lock);
}

void mapping_quarantine(Mapping *mapping) {
    unmap(mapping);
    mapping_recycle(mapping);
}

bool mappings_drop_spares(void) {
    pthread_mutex_lock(&lock);
    size_t count = spare_count;
    for (size_t i = 0; i < count && spare_count; i++) drop_oldest_spare();
    pthread_mutex_unlock(&lock);
    return count;
}
