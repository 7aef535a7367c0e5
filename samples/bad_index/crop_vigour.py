import numpy as np; np.row_stack = np.vstack  # numba-cuda looks it up; NumPy 2.5 dropped it
from numba import cuda


@cuda.jit(device=True)
def normalised_difference(a, b):
    return (a - b) / (a + b + 1e-6)


@cuda.jit(lineinfo=True)
def vegetation_index(bands, vigour):
    row, column = cuda.grid(2)
    width, height = vigour.shape
    if row < height and column < width:
        red, infrared = bands[row, column, 0], bands[row, column, 3]
        vigour[row, column] = normalised_difference(infrared, red)


def survey(image):
    bands = cuda.to_device(image)
    vigour = cuda.device_array(image.shape[:2], dtype=np.float32)
    tiles = (max(image.shape[:2]) + 15) // 16
    vegetation_index[(tiles, tiles), (16, 16)](bands, vigour)
    return vigour.copy_to_host()


def main():
    rng = np.random.default_rng(2)
    field = rng.uniform(0.05, 0.6, size=(300, 480, 4)).astype(np.float32)
    vigour = survey(field)
    print(f"{(vigour > 0.3).mean():.1%} of the field is thriving")


if __name__ == "__main__":
    main()
