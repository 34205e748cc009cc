"""Plain loops over arrays, compiled by Numba on first use and cached on disk.

The cache notices only changes to a function's own file, so a compiled function calls no compiled
function of another file, and takes its constants from its own. Copy an array with a
loop: assigning it whole takes Numba seconds to compile. Write `abs(x) < np.inf` for `isfinite`,
which Numba works out as x - x, and which reordered arithmetic can make true of NaN.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from threading import Lock
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_FIRST_USE = Lock()


def compiled(function: F) -> F:
    """Return the function as machine code that divides as NumPy does, and frees the GIL."""
    return cast(F, update_wrapper(_Loop(function), function))


class _Loop:
    """Imports Numba only when it is needed, which for many commands is never."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._fast: Any = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self._fast or self._dispatcher())(*args, **kwargs)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a global that another compiled function calls."""
        return self._dispatcher()._numba_type_

    def _dispatcher(self) -> Any:
        with _FIRST_USE:
            if self._fast is None:
                import numba

                fast = numba.njit(
                    self._function,
                    nogil=True,
                    forceinline=True,  # a call passes some ten words for each array
                    error_model="numpy",
                    fastmath={"contract", "reassoc", "nsz"},
                )
                with suppress(RuntimeError):  # no folder can be written to: compile at every start
                    fast.enable_caching()
                self._fast = fast
        return self._fast
