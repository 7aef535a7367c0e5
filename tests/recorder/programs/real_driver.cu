// What the stub cannot show. With no argument the program is correct. With one, a bulk tensor copy goes through
// a map whose stride is far too long, and which lies in that place.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <cuda/ptx>
#include <string>

#define OK(call) ((call) ? (std::printf("failed at line %d\n", __LINE__), std::exit(1)) : (void)0)

namespace ptx = cuda::ptx;

struct Parameters {
    int unused[5];
    CUtensorMap sound, unsound;
};

__constant__ CUtensorMap in_constant;

__device__ void read_tile(const CUtensorMap* map, float* corner) {
    __shared__ alignas(128) float tile[32][32];
    __shared__ uint64_t arrived;
    ptx::mbarrier_init(&arrived, 1);
    ptx::fence_proxy_async();
    const int32_t origin[2] = {0, 512};
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrived, sizeof tile);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, map, origin, &arrived);
    for (int tries = 0; tries < 100000 && !ptx::mbarrier_try_wait_parity(&arrived, 0);) ++tries;
    *corner = tile[31][31];
}

__global__ void from_struct(const __grid_constant__ Parameters given, float* corner) { read_tile(&given.unsound, corner); }
__global__ void from_global(const CUtensorMap* map, float* corner) { read_tile(map, corner); }
__global__ void from_constant(float* corner) { read_tile(&in_constant, corner); }

CUtensorMap encode(void* data, int type, unsigned rank, const cuuint64_t* sizes, const cuuint64_t* strides) {
    CUtensorMap map;
    const cuuint32_t box[] = {32, 32, 1, 1, 1}, steps[] = {1, 1, 1, 1, 1};
    OK(cuTensorMapEncodeTiled(&map, CUtensorMapDataType(type), rank, data, sizes, strides, box, steps, {}, {}, {}, {}));
    return map;
}

void encode_every_shape(float* data) {
    const cuuint64_t sizes[] = {64, 48, 3, 5, 7}, strides[] = {512, 1 << 15, 1ull << 33, 3ull << 37};
    for (int type = 0; type <= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ; ++type)
        for (unsigned rank = 1; rank <= 5; ++rank) {
            CUtensorMap map = encode(data, type, rank, sizes, strides);
            OK(cuTensorMapReplaceAddress(&map, data + 64));
        }
}

// The graph writes words 0 and 1, and after its update words 2 and 1.
void update_a_captured_node(float* data) {
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode first;
    CUcontext context;
    size_t count = 1;
    CUdeviceptr words = CUdeviceptr(data);
    OK(cuCtxGetCurrent(&context));
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD32Async(words, 1, 1, stream));
    OK(cuStreamWriteValue32(stream, words + 4, 2, 0));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphGetRootNodes(graph, &first, &count));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream));
    CUDA_MEMSET_NODE_PARAMS fill = {words + 8, 0, 3, 4, 1, 1};
    OK(cuGraphExecMemsetNodeSetParams(executable, first, &fill, context));
    OK(cuGraphLaunch(executable, stream));
}

int main(int count, char** words) {
    const std::string place = count > 1 ? words[1] : "";
    float* data;
    CUtensorMap* in_global;
    OK(cudaMalloc(&data, 4 << 20));
    OK(cudaMalloc(&in_global, sizeof *in_global));
    const cuuint64_t sizes[] = {1024, 1024}, row[] = {4096}, too_long[] = {1 << 28};
    const Parameters given = {{}, encode(data, 7, 2, sizes, row), encode(data, 7, 2, sizes, too_long)};
    OK(cudaMemcpy(in_global, &given.unsound, sizeof *in_global, cudaMemcpyHostToDevice));
    OK(cudaMemcpyToSymbol(in_constant, &given.unsound, sizeof in_constant));
    if (place == "struct") from_struct<<<1, 1>>>(given, data);
    if (place == "global") from_global<<<1, 1>>>(in_global, data);
    if (place == "constant") from_constant<<<1, 1>>>(data);
    if (place.empty()) encode_every_shape(data), update_a_captured_node(data);
    OK(cudaDeviceSynchronize());
}
