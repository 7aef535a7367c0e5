// Kernels that poll memory, each with the test that keeps it waiting. p holds zeros; table[i] is 3*i; n = 100.
// After changing a kernel, see listings.py.
#define KERNEL(name) extern "C" __global__ void name(int* p, int* table, int n)

// global[p] < n
KERNEL(volatile_counter) {
    while (*(volatile int*)p < n) {}
    table[0] = 1;
}

// atomic(p) != (2*n)  or  shuffle(atomic(p)) != (2*n)
KERNEL(atomic_counter) {
    while (atomicAdd(p, 0) != 2 * n) {}
    table[0] = 1;
}

// atomic(table + 4) != 0
KERNEL(held_lock) {
    while (atomicCAS(table + 1, 0, 1) != 0) __nanosleep(100);
    p[0] += 1;
}

// none
KERNEL(busy_with_stores) {
    while (*(volatile int*)p < n) ((volatile int*)table)[threadIdx.x] = n;
}
