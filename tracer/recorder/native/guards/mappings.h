/* Device memory with unmapped addresses on both sides, made with the driver's virtual memory calls. */
#pragma once

#include "guards/addresses.h"
#include "ledger/layout.h"

enum { MAX_DEVICES = 64 };

typedef struct {
    size_t granule; /* of a mapping; 0 where the device has no virtual memory management */
    size_t total, texture_alignment, widest_access;
    CUmemAllocationProp properties;
} DeviceFacts;

typedef struct {
    Placement place;
    Reservation *reservation;
    CUmemGenericAllocationHandle memory;
    size_t size;
    uint64_t peers; /* a bit for each other device that has been given access */
    CUdevice device;
    bool imported;
} Mapping;

const DeviceFacts *device_facts(CUdevice device);

/* `size` is a multiple of the granule. A spare is memory that was used before, at new addresses; `create` never takes one. */
bool mapping_from_spares(Mapping *mapping, CUdevice device, size_t size);
bool mapping_create(Mapping *mapping, CUdevice device, size_t size);

/* The caller closes the descriptor in both cases. */
bool mapping_export(const Mapping *mapping, int *descriptor);
bool mapping_import(Mapping *mapping, CUdevice device, size_t size, int descriptor);

/* The GPU has finished with the mapping. Its addresses fault from now on, and its memory becomes a spare. */
void mapping_retire(Mapping *mapping);

/* Give the spares' memory back to the driver. False when there were none. */
bool mappings_drop_spares(void);

/* Let `peer` use the mappings of `device`: new ones at once, and others when they are brought up to date. */
void mappings_add_peer(CUdevice device, CUdevice peer);
void mapping_update_peers(Mapping *mapping);
