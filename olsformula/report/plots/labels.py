"""Labels of points, which make way for each other."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

_GAP = 4  # points between a mark and its label
_LINE_HEIGHT = 9  # points
_POINTS_PER_INCH = 72
_LINES_AWAY = sorted(range(-12, 13), key=abs)
_LEADER = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "shrinkA": 1, "shrinkB": 2}


class PointLabel(Annotation):
    """It takes the nearest free place when it is drawn, since only then is the size of the axes known."""

    def __init__(
        self, ax: Axes, text: str, point: tuple[float, float], *, leftward: bool, colour: str | None = None
    ) -> None:
        super().__init__(
            text,
            point,
            (_GAP, 0),
            textcoords="offset points",
            arrowprops=_LEADER,
            color=colour,
            va="center",
            fontsize="x-small",
            parse_math=False,
            in_layout=False,
            clip_on=False,
            bbox={"pad": 0, "facecolor": "white", "edgecolor": "none", "alpha": 0.6},
        )
        self._ax = ax
        self._sides = (-1, 1) if leftward else (1, -1)

    def draw(self, renderer: RendererBase) -> None:
        taken = self._taken(renderer)
        places = [(side, lines) for lines in _LINES_AWAY for side in self._sides]
        for side, lines in places:
            self._move(side, lines, renderer)
            box = Text.get_window_extent(self, renderer)
            is_inside = self._ax.bbox.padded(1).count_contains(box.corners()) == 4
            if is_inside and not any(box.overlaps(other) for other in taken):
                break
        else:
            self._move(*places[0], renderer)
        super().draw(renderer)

    def _taken(self, renderer: RendererBase) -> list[Bbox]:
        """The labels that were placed before this one, and every labelled point."""
        labels = [text for text in self._ax.texts if isinstance(text, PointLabel)]
        earlier = labels[: labels.index(self)]
        marks = self._ax.transData.transform([label.xy for label in labels])
        radius = _GAP / 2 * self._ax.figure.dpi / _POINTS_PER_INCH
        boxes = [Text.get_window_extent(label, renderer).padded(1) for label in earlier]
        return boxes + [Bbox([mark, mark]).padded(radius) for mark in marks]

    def _move(self, side: int, lines: int, renderer: RendererBase) -> None:
        gap = 3 * _GAP if lines else _GAP
        self.set_position((side * gap, lines * _LINE_HEIGHT))
        self.set_horizontalalignment("left" if side > 0 else "right")
        self.update_positions(renderer)
