import numpy as np; np.row_stack = np.vstack  # numba-cuda looks it up; NumPy 2.5 dropped it
from numba import cuda

BANDS = 10
FULL_MARKS = 80


@cuda.jit(lineinfo=True)
def grade_papers(marks, bands):
    paper = cuda.grid(1)
    if paper < marks.size:
        bands[paper] = marks[paper] * BANDS // FULL_MARKS


@cuda.jit(lineinfo=True)
def count_bands(bands, schools, counts):
    for paper in range(cuda.grid(1), bands.size, cuda.gridsize(1)):
        cuda.atomic.add(counts, (schools[paper], bands[paper]), 1)


def sit_exam(papers, school_count):
    number = np.arange(papers)
    return (number * 29 % (FULL_MARKS + 1)).astype(np.int32), (number % school_count).astype(np.int32)


def main():
    papers, school_count = 9000, 14
    marks, schools = sit_exam(papers, school_count)
    bands = cuda.device_array(papers, dtype=np.int32)
    counts = cuda.to_device(np.zeros((school_count, BANDS), dtype=np.int32))

    grade_papers[(papers + 127) // 128, 128](cuda.to_device(marks), bands)
    dev_schools = cuda.to_device(schools)
    count_bands[16, 128](bands, dev_schools, counts)
    print("school 0", counts.copy_to_host()[0])


if __name__ == "__main__":
    main()
