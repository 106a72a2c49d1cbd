"""`load`."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

import olsformula.fit.saved_kinds  # noqa: F401  (it declares them)
from olsformula.errors import ModelError
from olsformula.fit.many import Fits
from olsformula.storage.encoding import decoded_fields
from olsformula.storage.files import PathLike, damaged, read_document
from olsformula.storage.fits import restored_fit
from olsformula.storage.recipes import functions_from

_SIGNS_OF_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, zlib.error)


def load(path: PathLike, env: Mapping[str, Any] | None = None) -> Any:
    """Read what `save` wrote: a fit of the same class, or `Fits`. Loading runs no code.

    The fit holds no rows, so a method that needs them raises a `ModelError`, and `update(data=...)` refits.

    Args:
        path: The file.
        env: Your own functions that the formula calls, by name. Constants were saved with the fit.

    Examples:
        >>> import tempfile
        >>> from olsformula import examples, load, ols
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ols("Y ~ X + I(X**2)", examples.quadratic()).save(f"{folder}/fit.json")
        ...     fit = load(f"{folder}/fit.json")
        >>> round(fit.summary().r_squared, 4)
        0.6354
    """
    if env is not None and not isinstance(env, Mapping):
        raise ModelError(f"env maps names to functions, as in env={{'f': f}}, and is not a {type(env).__name__}")
    content = read_document(path)
    try:
        return _restored(content, env or {})
    except ModelError:
        raise
    except _SIGNS_OF_NONSENSE as error:
        raise damaged(path, "its parts do not make a fit") from error


def _restored(content: Mapping[str, Any], env: Mapping[str, Any]) -> Any:
    fits = [restored_fit(each, functions_from(env, each["call"]["functions"])) for each in content["fits"]]
    if "groups" not in content:
        return fits[0]
    groups = decoded_fields(content["groups"])
    return Fits(dict(zip(groups["keys"], fits, strict=True)), groups["failed"], groups["by"])
