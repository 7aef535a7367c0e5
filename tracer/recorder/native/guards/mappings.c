#include "guards/mappings.h"

#include <pthread.h>
#include <string.h>

/* A gap is as wide as its buffer, within these limits, so that a wrong stride lands in it too. */
enum { NARROWEST_GAP = 32 << 20, WIDEST_GAP = 1 << 30 };
enum { MAX_SPARES = 1024, SPARE_BYTES = 128 << 20 };

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS DeviceFacts facts[MAX_DEVICES];
PER_PROCESS bool has_facts[MAX_DEVICES];
PER_PROCESS uint64_t peers[MAX_DEVICES];

/* The array is not PER_PROCESS, which would make every fork touch it; its count is. */
static Mapping spares[MAX_SPARES]; /* oldest first, and none of them mapped */
PER_PROCESS size_t spare_count, spare_bytes;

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

static bool place(Mapping *mapping) {
    size_t size = mapping->size, granule = facts[mapping->device].granule;
    size_t gap = round_up(smaller(larger(size, NARROWEST_GAP), WIDEST_GAP), granule);
    uint64_t start = addresses_take(size + 2 * gap, &mapping->reservation);
    if (start) {
        mapping->place = (Placement){start + gap, start + gap + size, start, start + size + 2 * gap};
        mapping->peers = 0;
        if (REAL(cuMemMap)(start + gap, size, 0, mapping->memory, 0) == CUDA_SUCCESS) {
            if (grant(mapping, mapping->device) == CUDA_SUCCESS) return true;
            REAL(cuMemUnmap)(start + gap, size);
        }
        addresses_retire(mapping->reservation);
    }
    REAL(cuMemRelease)(mapping->memory);
    return false;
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
    REAL(cuMemRelease)(oldest.memory);
    pthread_mutex_lock(&lock);
}

bool mapping_from_spares(Mapping *mapping, CUdevice device, size_t size) {
    pthread_mutex_lock(&lock);
    size_t found = spare_count;
    while (found && (spares[found - 1].size != size || spares[found - 1].device != device)) found--;
    if (found) *mapping = remove_spare(found - 1);
    pthread_mutex_unlock(&lock);
    return found && place(mapping);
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

void mapping_retire(Mapping *mapping) {
    REAL(cuMemUnmap)(mapping->place.mapped_start, mapping->size);
    addresses_retire(mapping->reservation);
    /* With a framework's pool switched off, the spares do its job. */
    size_t total = facts[mapping->device].total;
    size_t limit = settings()->pools_off ? total / 4 : smaller(SPARE_BYTES, total / 64);
    if (mapping->size > limit || mapping->imported) {
        REAL(cuMemRelease)(mapping->memory);
        return;
    }
    pthread_mutex_lock(&lock);
    while (spare_count == MAX_SPARES || spare_bytes + mapping->size > limit) drop_oldest_spare();
    spares[spare_count++] = *mapping;
    spare_bytes += mapping->size;
    pthread_mutex_unlock(&lock);
}

bool mappings_drop_spares(void) {
    pthread_mutex_lock(&lock);
    size_t count = spare_count;
    for (size_t i = 0; i < count && spare_count; i++) drop_oldest_spare();
    pthread_mutex_unlock(&lock);
    return count;
}
