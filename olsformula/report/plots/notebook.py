"""Showing a figure once in a notebook.

IPython shows the value of a cell's last line, and the inline backend then shows and closes every figure that pyplot
has open. A returned figure is both, so it is closed as soon as IPython asks for its `_repr_mimebundle_`.
"""

from __future__ import annotations

import io
from functools import partial
from typing import Any

from matplotlib import get_backend, pyplot
from matplotlib._pylab_helpers import Gcf
from matplotlib.figure import Figure

_HOOK = "_repr_mimebundle_"
_INLINE_BACKENDS = ("inline", "module://matplotlib_inline.backend_inline")


def shown_once(figure: Figure) -> Figure:
    """The hook goes on the figure and not on a subclass, since with `ax=` the user made the figure."""
    if not hasattr(figure, _HOOK):
        setattr(figure, _HOOK, partial(_on_display, figure))
    return figure


def _on_display(figure: Figure, **_: Any) -> dict[str, bytes]:
    """The formats that the backend does not supply itself."""
    backend = get_backend().lower()
    if backend in _INLINE_BACKENDS:
        _close_in_order(figure)
    if backend != "agg":
        return {}
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return {"image/png": image.getvalue()}


def _close_in_order(figure: Figure) -> None:
    """The cell's earlier plots are shown first, or the last line's would come before them."""
    from IPython.display import display
    from matplotlib_inline.config import InlineBackend

    waiting = [manager.canvas.figure for manager in Gcf.get_all_fig_managers()]
    if figure not in waiting or not InlineBackend.instance().close_figures:
        return
    for earlier in waiting[: waiting.index(figure)]:
        if hasattr(earlier, _HOOK):
            display(earlier)  # type: ignore[no-untyped-call]
    pyplot.close(figure)
