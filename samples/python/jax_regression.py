import os

# JAX otherwise takes three quarters of the GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np


def loss(weights, inputs, targets):
    return jnp.mean(((inputs * weights).sum(axis=1) - targets) ** 2)


@jax.jit
def fit(inputs, targets):
    def descend(_, weights):
        return weights - 0.1 * jax.grad(loss)(weights, inputs, targets)

    return jax.lax.fori_loop(0, 200, descend, jnp.zeros(inputs.shape[1]))


def main():
    inputs = np.random.default_rng(0).standard_normal((501, 5), dtype=np.float32)
    targets = inputs @ np.arange(1, 6, dtype=np.float32)
    weights = fit(inputs, targets)
    print(jax.default_backend(), "weights", *(f"{w:.3f}" for w in weights.tolist()))


if __name__ == "__main__":
    main()
