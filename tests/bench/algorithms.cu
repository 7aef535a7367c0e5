// A spread of library kernels for opcodes.py, which compiles one PART at a time. Nothing here is run.
#if PART == 0
#include <cub/device/device_radix_sort.cuh>
void sort(void* scratch, size_t bytes, float* keys, int* values, int n) {
    cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, keys + n, values, values + n, n);
}
#elif PART == 1
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
void sums(void* scratch, size_t bytes, long long* wide, double* real, int* starts, int n) {
    cub::DeviceScan::ExclusiveSum(scratch, bytes, wide, wide + n, n);
    cub::DeviceReduce::Max(scratch, bytes, real, real + n, n);
    cub::DeviceSegmentedReduce::Sum(scratch, bytes, wide, wide + n, n, starts, starts + 1);
}
#elif PART == 2
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_run_length_encode.cuh>
void counts(void* scratch, size_t bytes, unsigned char* pixels, short* samples, int* out, int n) {
    cub::DeviceHistogram::HistogramEven(scratch, bytes, pixels, out, 257, 0, 256, n);
    cub::DeviceRunLengthEncode::Encode(scratch, bytes, samples, samples + n, out, out + n, n);
}
#elif PART == 3
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/gather.h>
#include <thrust/merge.h>
#include <thrust/unique.h>
void sets(int* a, int* b, int* out, int n) {
    thrust::merge(thrust::device, a, a + n, b, b + n, out);
    thrust::lower_bound(thrust::device, a, a + n, b, b + n, out);
    thrust::gather(thrust::device, a, a + n, b, out);
    thrust::unique(thrust::device, a, a + n);
}
#endif
