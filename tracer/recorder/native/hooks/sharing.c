/* Sharing a guarded buffer with another process. The driver's IPC handles cannot name mapped memory, which
 * travels as a file descriptor instead. So our handle names a socket, where a thread of the exporting
 * process gives out the descriptor, and only a process that has the recorder too can open it. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "calls/buffers.h"
#include "guards/guards.h"
#include "hooks/ending.h"

#define HANDLE_MAGIC 0x4445524148535254u /* "TRSHARED" */

typedef struct {
    uint64_t magic;
    uint64_t server, secret; /* the socket's name, which anyone can list, and proof of having the handle */
    uint64_t start, allocation;
} Handle;
_Static_assert(sizeof(Handle) <= sizeof(CUipcMemHandle), "a handle must fit in the driver's");

typedef struct {
    struct msghdr header;
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} Reply;

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS struct {
    uint64_t server, secret; /* 0 until the thread runs */
} ours;

static int reach(uint64_t server, int (*how)(int, __CONST_SOCKADDR_ARG, socklen_t)) {
    struct sockaddr_un address = {.sun_family = AF_UNIX}; /* an abstract name, which ends with the process */
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tracer-%lx", server);
    int end = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (end < 0 || !TEMP_FAILURE_RETRY(how(end, (struct sockaddr *)&address, sizeof address))) return end;
    close(end);
    return -1;
}

static void prepare(Reply *reply, Extent *extent) {
    *reply = (Reply){.body = {extent, sizeof *extent}};
    reply->header = (struct msghdr){
        .msg_iov = &reply->body, .msg_iovlen = 1, .msg_control = reply->control, .msg_controllen = sizeof reply->control};
}

static bool is_our_user(int connection) {
    struct ucred peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) && peer.uid == geteuid();
}

static void answer(int connection, uint64_t secret) {
    Handle handle;
    GuardedRange buffer;
    int descriptor;
    if (!is_our_user(connection) || recv(connection, &handle, sizeof handle, MSG_WAITALL) != sizeof handle ||
        handle.secret != secret || !guards_find(handle.start, &buffer) || buffer.extent.allocation != handle.allocation ||
        !mapping_export(&buffer.mapping, &descriptor))
        return;
    Reply reply;
    prepare(&reply, &buffer.extent);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&reply.header);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    sendmsg(connection, &reply.header, MSG_NOSIGNAL);
    close(descriptor);
}

static void *serve(void *listener) {
    this_thread.in_hook = true;
    for (int connection; (connection = TEMP_FAILURE_RETRY(accept4((int)(intptr_t)listener, NULL, NULL, SOCK_CLOEXEC))) >= 0;) {
        answer(connection, ours.secret);
        close(connection);
    }
    return NULL;
}

static bool start_serving(void) {
    int listener = getrandom(&ours, sizeof ours, 0) == sizeof ours ? reach(ours.server, bind) : -1;
    if (listener >= 0 && !listen(listener, SOMAXCONN) && start_thread(serve, (void *)(intptr_t)listener)) {
        tell_user("tracer: only processes under tracer can open an exported buffer; for others, use --memcheck=off\n");
        return true;
    }
    if (listener >= 0) close(listener);
    ours.server = 0;
    return false;
}

static bool can_share(const Mapping *mapping) {
    int descriptor;
    if (!mapping_export(mapping, &descriptor)) return false;
    close(descriptor);
    pthread_mutex_lock(&lock);
    bool serving = ours.server || start_serving();
    pthread_mutex_unlock(&lock);
    return serving;
}

HOOK(cuIpcGetMemHandle, (CUipcMemHandle *exported, CUdeviceptr address), (exported, address)) {
    PER_PROCESS bool told;
    GuardedRange buffer;
    /* The driver refuses stream-ordered buffers too. */
    if (!exported || !guards_find(address, &buffer) || !buffer.context) return real(exported, address);
    if (!can_share(&buffer.mapping)) {
        if (!EXCHANGE(told, true)) tell_user("tracer: a guarded buffer cannot be exported here; use --memcheck=off\n");
        return CUDA_ERROR_INVALID_VALUE;
    }
    Handle handle = {HANDLE_MAGIC, ours.server, ours.secret, buffer.extent.start, buffer.extent.allocation};
    memcpy(memset(exported, 0, sizeof *exported), &handle, sizeof handle);
    return CUDA_SUCCESS;
}

/* The descriptor of the buffer's memory, or -1. */
static int fetch(const Handle *handle, Extent *extent) {
    int connection = reach(handle->server, connect), descriptor = -1;
    if (connection < 0) return -1;
    /* A forked child keeps the socket open after the exporter has gone, and never answers. */
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 30}, sizeof(struct timeval));
    Reply reply;
    prepare(&reply, extent);
    if (is_our_user(connection) && TEMP_FAILURE_RETRY(send(connection, handle, sizeof *handle, MSG_NOSIGNAL)) == sizeof *handle &&
        TEMP_FAILURE_RETRY(recvmsg(connection, &reply.header, MSG_WAITALL | MSG_CMSG_CLOEXEC)) == sizeof *extent &&
        CMSG_FIRSTHDR(&reply.header))
        memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&reply.header)), sizeof descriptor);
    close(connection);
    return descriptor;
}

static CUresult open_guarded(Call *call, const Handle *handle, CUdeviceptr *address) {
    Extent extent;
    int descriptor = fetch(handle, &extent);
    if (descriptor < 0) return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = guards_import(call, &extent, descriptor, address);
    close(descriptor);
    if (result == CUDA_SUCCESS) ending_watch();
    return result;
}

HOOK(cuIpcOpenMemHandle_v2, (CUdeviceptr *address, CUipcMemHandle exported, unsigned flags), (address, exported, flags)) {
    Handle handle;
    memcpy(&handle, &exported, sizeof handle);
    bool guarded = address && handle.magic == HANDLE_MAGIC;
    CUresult result = guarded ? open_guarded(call, &handle, address) : real(address, exported, flags);
    if (guarded && result == CUDA_SUCCESS) return result;
    Context *context = context_current();
    Allocation draft = {.kind = KIND_IMPORTED, .device = (int16_t)context_device(context)};
    CUdeviceptr start = 0;
    if (result == CUDA_SUCCESS && address) REAL(cuMemGetAddressRange_v2)(&start, &draft.size, *address);
    draft.address = start;
    buffers_allocated(call, &draft, result, context);
    return result;
}

HOOK(cuIpcCloseMemHandle, (CUdeviceptr address), (address)) {
    Buffer *buffer = buffers_freeing(call, address);
    Guard *guard = guards_take(address);
    return buffers_freed(call, buffer, guard ? guards_free(call, guard) : real(address));
}
