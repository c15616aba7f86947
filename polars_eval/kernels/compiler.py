"""How kernels are compiled, and the pieces that several of them use.

Python calls a *kernel*, with positional arguments. Only compiled code calls a *helper*. A kernel
is a Python function around the machine code, so compiled code cannot call it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

_REORDERED_SUMS = {"reassoc", "nsz"}


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(nogil=True, error_model="numpy", **options)(function)


def _with_cache(function: F, **options: Any) -> F:
    """Keep the machine code on disk, and do without the disk where it fails."""
    try:
        current = _compile(function, cache=True, **options)
    except (RuntimeError, OSError):  # No cache folder is writable: compile in each process.
        current = _compile(function, **options)

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal current
        tried = current
        try:
            return tried(*arguments)
        except Exception as error:  # Unpickling a damaged file can raise anything.
            signature = tuple(map(numba.typeof, arguments))
            if signature not in tried.signatures:
                uncached = _compile(function, **options)
                uncached.compile(signature)  # This raises if the fault is not the cache's.
                current = uncached
                _empty_cache(function)
            elif tried is current and not isinstance(error, OSError):
                # The kernel ran, and may have changed its arrays, so it must not run again.
                # An OSError comes before the run, from saving code that is ready for use.
                raise
        return current(*arguments)

    return cast(F, run)


def _empty_cache(function: Callable[..., Any]) -> None:
    """Drop a kernel's index of saved code, so that the next process saves it afresh."""
    with suppress(RuntimeError, OSError):
        # On a new dispatcher, since `recompile` frees code that another thread may be running.
        _compile(function, cache=True).recompile()


def kernel(function: F) -> F:
    """Compile on first call, release the GIL and keep the machine code on disk."""
    return _with_cache(function)


def summing_kernel(function: F) -> F:
    """Compile a kernel whose additions may be reordered, which lets them be vectorised."""
    return _with_cache(function, fastmath=_REORDERED_SUMS)


def checked_kernel(function: F) -> F:
    """Compile a kernel that raises IndexError on an index out of bounds. Its helpers do not."""
    return _with_cache(function, boundscheck=True)


def helper(function: F) -> F:
    """Compile a function into the kernels that call it. It is saved as part of them."""
    return cast(F, _compile(function))


def summing_helper(function: F) -> F:
    """Compile a helper whose additions may be reordered."""
    return cast(F, _compile(function, fastmath=_REORDERED_SUMS))


@helper
def weight_at(weights: Array | None, row: int) -> float:
    """Give a row's weight. Numba removes the branch, so no weights cost nothing."""
    if weights is None:
        return 1.0
    return weights[row] * 1.0  # type: ignore[no-any-return]
