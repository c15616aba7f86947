"""How kernels are compiled, and the pieces that several of them use."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable: compile in each process.
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Compile on first call, release the GIL and keep the machine code on disk."""
    return _compile(function)


def summing_kernel(function: F) -> F:
    """Compile a kernel whose additions may be reordered, which lets them be vectorised."""
    return _compile(function, fastmath={"reassoc", "nsz"})


@kernel
def weight_at(weights: Array | None, row: int) -> float:
    """Give a row's weight. Numba removes the branch, so no weights cost nothing."""
    if weights is None:
        return 1.0
    return weights[row] * 1.0  # type: ignore[no-any-return]
