"""A second thread for long passes over the rows. NumPy and SciPy let go of Python's lock while they compute.

Work is split in the same way whichever thread does it, so the results are the same to the last bit.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self, TypeVar, overload

import numpy as np

from olsformula.arrays import T

Share = TypeVar("Share")

_SECOND_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="olsformula")


class unlocked_property(cached_property[T]):
    """A cached property without Python 3.11's lock for all instances, at which threads would take turns."""

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self.attrname] = self.func(instance)
        return value


def side_by_side(job: Callable[[Share], T], shares: Sequence[Share]) -> list[T]:
    """The result for each share.

    The second thread works from the last share back, and the caller from the first, until they meet. So the caller
    never waits for a thread that is busy with other work, or that a forked process lacks.
    """
    # joblib and Dask's cluster set this in their workers, which have the cores busy already.
    if len(shares) < 2 or os.environ.get("OMP_NUM_THREADS") == "1":
        return [job(share) for share in shares]
    float_errors = np.geterr()  # each thread has its own

    def job_in_thread(share: Share) -> T:
        with np.errstate(**float_errors):
            return job(share)

    try:
        offered = [_SECOND_THREAD.submit(job_in_thread, share) for share in reversed(shares[1:])]
    except RuntimeError:  # the pool takes no work once the main thread has ended, as in an atexit handler
        return [job(share) for share in shares]
    try:
        results = [job(shares[0])]
        for share, future in zip(shares[1:], reversed(offered)):
            results.append(job(share) if future.cancel() else future.result())
        return results
    finally:
        for future in offered:
            future.cancel()
