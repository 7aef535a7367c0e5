/* Copies and memsets are logged first: at a fault, the host is often waiting inside one. */
#include "faults/pacing.h"
#include "faults/probes.h"
#include "guards/peer_copies.h"
#include "hooks/batches.h"
#include "hooks/transfers.h"

static void admit(Call *call) {
    Context *context = settings()->armed && !call->graph ? context_current() : NULL;
    Stream *stream = stream_in(context, call->stream);
    probe_stream(context, stream, call->stream);
    pacing_admit(stream, call->stream, call->queue_entries);
}

/* `log` is a statement. `reroute` is true if it has made the transfer itself, and has set `result`. */
#define TRANSFER(stream, log, reroute, attempt)          \
    call_on_stream(call, stream);                        \
    log;                                                 \
    if (call->overruns) return CUDA_ERROR_INVALID_VALUE; \
    admit(call);                                         \
    CUresult result = CUDA_SUCCESS;                      \
    return reroute ? result : attempt

#define BLOCKING(symbol, parameters, arguments, log, reroute) \
    STREAM_HOOK(symbol, _ptds, parameters, arguments) { TRANSFER(NULL, log, reroute, real arguments); }

#define ASYNC(symbol, parameters, arguments, log, reroute)                                         \
    STREAM_HOOK(symbol, _ptsz, (SPREAD parameters, CUstream stream), (SPREAD arguments, stream)) { \
        TRANSFER(stream, log, reroute, real(SPREAD arguments, stream));                            \
    }

#define BOTH(blocking, async, parameters, arguments, log, reroute) \
    BLOCKING(blocking, parameters, arguments, log, reroute) ASYNC(async, parameters, arguments, log, reroute)

#define COPY(blocking, async, To, From, direction)                                \
    BOTH(blocking, async, (To to, From from, size_t size), (to, from, size),      \
         transfers_log_copy(call, direction, (uint64_t)to, (uint64_t)from, size), \
         peer_copy(call, (uint64_t)to, (uint64_t)from, size, &result))

#define LOG_2D CUDA_MEMCPY3D copy = transfers_as_3d(rows); transfers_log_copy_3d(call, &copy)

#define MEMSET(blocking, async, Value)                                                     \
    BOTH(blocking, async, (CUdeviceptr to, Value value, size_t count), (to, value, count), \
         transfers_log_memset(call, &(CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}), false)

#define MEMSET_2D(blocking, async, Value)                                                         \
    BOTH(blocking, async, (CUdeviceptr to, size_t pitch, Value value, size_t count, size_t rows), \
         (to, pitch, value, count, rows),                                                         \
         transfers_log_memset(call, &(CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, count, rows}), false)

COPY(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr, BY_ADDRESS)
COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *, TO_DEVICE)
COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr, TO_HOST)
COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr, ON_DEVICE)

BOTH(cuMemcpyPeer, cuMemcpyPeerAsync,
     (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size),
     (to, to_context, from, from_context, size), transfers_log_copy(call, ON_DEVICE, to, from, size), false)
BLOCKING(cuMemcpyAtoD_v2, (CUdeviceptr to, CUarray array, size_t offset, size_t size), (to, array, offset, size),
         transfers_log_copy(call, ON_DEVICE, to, 0, size), false)
BLOCKING(cuMemcpyDtoA_v2, (CUarray array, size_t offset, CUdeviceptr from, size_t size), (array, offset, from, size),
         transfers_log_copy(call, ON_DEVICE, 0, from, size), false)
BOTH(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, (void *to, CUarray array, size_t offset, size_t size), (to, array, offset, size),
     transfers_log_copy(call, TO_HOST, (uintptr_t)to, 0, size), false)

BOTH(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *rows), (rows), LOG_2D, peer_copy_3d(call, &copy, &result))
BLOCKING(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *rows), (rows), LOG_2D, peer_copy_3d(call, &copy, &result))
BOTH(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *copy), (copy), transfers_log_copy_3d(call, copy),
     peer_copy_3d(call, copy, &result))
BOTH(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *copy), (copy), transfers_log_copy_3d(call, copy), false)

ASYNC(cuMemcpyBatchAsync,
      (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes, size_t *indices,
       size_t attribute_count, size_t *failed),
      (to, from, sizes, count, attributes, indices, attribute_count, failed), batches_log_copies(call, to, from, sizes, count),
      peer_copy_batch(call, to, from, sizes, count, &result))
ASYNC(cuMemcpyBatchAsync_v2,
      (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *attributes, size_t *indices,
       size_t attribute_count),
      (to, from, sizes, count, attributes, indices, attribute_count), batches_log_copies(call, to, from, sizes, count),
      peer_copy_batch(call, to, from, sizes, count, &result))
ASYNC(cuMemcpyWithAttributesAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *attributes),
      (to, from, size, attributes), transfers_log_copy(call, BY_ADDRESS, to, from, size), peer_copy(call, to, from, size, &result))

ASYNC(cuMemcpy3DBatchAsync, (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed, unsigned long long flags),
      (count, copies, failed, flags), batches_log_copies_3d(call, copies, count), false)
ASYNC(cuMemcpy3DBatchAsync_v2, (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags), (count, copies, flags),
      batches_log_copies_3d(call, copies, count), false)
ASYNC(cuMemcpy3DWithAttributesAsync, (CUDA_MEMCPY3D_BATCH_OP *copy, unsigned long long flags), (copy, flags),
      batches_log_copies_3d(call, copy, 1), false)
ASYNC(cuFabricCpyBatchAsync, (size_t count, CUDA_FABRIC_COPY_BATCH_OP *copies, unsigned long long flags), (count, copies, flags),
      batches_log_fabric_copies(call, copies, count), false)
ASYNC(cuMemBatchDecompressAsync, (CUmemDecompressParams *jobs, size_t count, unsigned flags, size_t *failed),
      (jobs, count, flags, failed), batches_log_decompressions(call, jobs, count), false)

/* Both forms of a stream memory operation have the same parameters, of which the stream is the first. */
#define STREAM_OPERATION(symbol, parameters, arguments, log)                                       \
    STREAM_HOOK(symbol, _ptsz, (CUstream stream, SPREAD parameters), (stream, SPREAD arguments)) { \
        TRANSFER(stream, log, false, real(stream, SPREAD arguments));                              \
    }                                                                                              \
    TWIN(symbol##_v2, symbol, (CUstream stream, SPREAD parameters), (stream, SPREAD arguments))    \
    TWIN(symbol##_v2_ptsz, symbol, (CUstream stream, SPREAD parameters), (stream, SPREAD arguments))

STREAM_OPERATION(cuStreamWriteValue32, (CUdeviceptr to, cuuint32_t value, unsigned flags), (to, value, flags),
                 transfers_log_value(call, to, value, sizeof value))
STREAM_OPERATION(cuStreamWriteValue64, (CUdeviceptr to, cuuint64_t value, unsigned flags), (to, value, flags),
                 transfers_log_value(call, to, value, sizeof value))
STREAM_OPERATION(cuStreamBatchMemOp, (unsigned count, CUstreamBatchMemOpParams *operations, unsigned flags),
                 (count, operations, flags), batches_log_stream_operations(call, operations, count))

MEMSET(cuMemsetD8_v2, cuMemsetD8Async, unsigned char)
MEMSET(cuMemsetD16_v2, cuMemsetD16Async, unsigned short)
MEMSET(cuMemsetD32_v2, cuMemsetD32Async, unsigned)
MEMSET_2D(cuMemsetD2D8_v2, cuMemsetD2D8Async, unsigned char)
MEMSET_2D(cuMemsetD2D16_v2, cuMemsetD2D16Async, unsigned short)
MEMSET_2D(cuMemsetD2D32_v2, cuMemsetD2D32Async, unsigned)
