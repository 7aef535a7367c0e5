// Kernels with and without the barriers that they need. The comment above each says what comes first in its
// race, or that it has none. They are launched with 128 threads; table[i] is 3*i; n = 100.
// After changing a kernel, see listings.py.
#define KERNEL(name) extern "C" __global__ void name(int* p, int* table, int n)
#define T ((int)threadIdx.x)

// write
KERNEL(read_before_filled) {
    __shared__ int tile[128];
    tile[T] = table[T];
    p[T] = tile[127 - T];
}

// none
KERNEL(read_after_filled) {
    __shared__ int tile[128];
    tile[T] = table[T];
    __syncthreads();
    p[T] = tile[127 - T];
}

// read
KERNEL(refilled_in_the_next_turn) {
    __shared__ int tile[128];
    int sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < n; turn++) {
        tile[T] = table[turn + T];
        __syncthreads();
        sum += tile[127 - T];
    }
    p[T] = sum;
}

// none
KERNEL(two_tiles_in_turns) {
    __shared__ int tiles[2][128];
    int sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < n; turn++) {
        tiles[turn & 1][T] = table[turn + T];
        __syncthreads();
        sum += tiles[turn & 1][127 - T];
    }
    p[T] = sum;
}

// write
KERNEL(counted_before_reset) {
    __shared__ int count;
    if (T == 0) count = 0;
    p[atomicAdd(&count, table[T])] = T;
}

// none
KERNEL(counted_after_reset) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    p[atomicAdd(&count, table[T])] = T;
}

// none
KERNEL(summed_by_a_loop_of_swaps) {
    __shared__ double sum;
    if (T == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, table[T]);
    __syncthreads();
    p[T] = sum;
}

// none
KERNEL(tree_reduction) {
    __shared__ int sums[128];
    sums[T] = table[T];
    __syncthreads();
    for (int half = blockDim.x / 2; half; half /= 2) {
        if (T < half) sums[T] += sums[T + half];
        __syncthreads();
    }
    p[T] = sums[0];
}

// none
KERNEL(each_warp_its_own_part) {
    __shared__ int tile[128];
    tile[T] = table[T];
    __syncwarp();
    p[T] = tile[T ^ 31];
}

// none
KERNEL(neighbouring_bytes) {
    __shared__ volatile char flags[128];
    flags[T % 32 * 4 + T / 32] = table[T];
    p[T] = flags[T % 32 * 4 + T / 32];
}

// none
KERNEL(all_write_the_same) {
    __shared__ volatile int size;
    size = n;
    p[T] = size;
}

// none
KERNEL(handed_over_by_a_flag) {
    __shared__ volatile int value, is_ready;
    if (T == 0) is_ready = 0;
    __syncthreads();
    if (T == 0) {
        value = table[1];
        __threadfence_block();
        is_ready = 1;
    }
    while (!is_ready) {}
    p[T] = value;
}

// write
KERNEL(through_global_memory) {
    p[T] = table[T];
    table[1024 + T] = p[127 - T];
}
