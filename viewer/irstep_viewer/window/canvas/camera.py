"""Which part of the picture the canvas looks at."""

from __future__ import annotations

from typing import NamedTuple

from irstep_viewer.picture.figures import Detail
from irstep_viewer.picture.scene import Box
from irstep_viewer.picture.shapes import Point

_LEAST_SCALE = 0.04
_MOST_SCALE = 4.0
_FULL_DETAIL = 0.48
_TITLES = 0.2


class Camera(NamedTuple):
    """A point of the picture is on screen at `point * scale + (x, y)`. A `screen` is the box that it may use."""

    scale: float = 1
    x: float = 0
    y: float = 0

    @property
    def detail(self) -> Detail:
        return Detail.FULL if self.scale >= _FULL_DETAIL else Detail.TITLES if self.scale >= _TITLES else Detail.BOXES

    def to_screen(self, x: float, y: float) -> Point:
        return x * self.scale + self.x, y * self.scale + self.y

    def to_picture(self, x: float, y: float) -> Point:
        return (x - self.x) / self.scale, (y - self.y) / self.scale

    def area(self, screen: Box) -> Box:
        return Box(*self.to_picture(*screen[:2]), *self.to_picture(*screen[2:]))

    def moved(self, dx: float, dy: float) -> Camera:
        return Camera(self.scale, self.x + dx, self.y + dy)

    def pinned(self, point: Point, at: Point) -> Camera:
        """With a point of the picture at a point of the screen."""
        return Camera(self.scale, at[0] - point[0] * self.scale, at[1] - point[1] * self.scale)

    def zoomed(self, scale: float, at: Point) -> Camera:
        return Camera(min(max(scale, _LEAST_SCALE), _MOST_SCALE)).pinned(self.to_picture(*at), at)

    def showing(self, box: Box, screen: Box) -> Camera:
        """Moved as little as brings a box into view; or, along a side that is too long, fills the view with it."""
        (left, top), (right, bottom) = self.to_screen(*box[:2]), self.to_screen(*box[2:])
        shifts = sorted((screen.left - left, screen.right - right)), sorted((screen.top - top, screen.bottom - bottom))
        return self.moved(*(min(max(0, low), high) for low, high in shifts))

    def keeping(self, box: Box, screen: Box) -> Camera:
        """Moved so that the middle of the screen is not far off a box."""
        x, y = self.to_picture(*screen.centre)
        reach = box.grown(min(screen.width, screen.height) / 3 / self.scale)
        return self.moved(
            (x - min(max(x, reach.left), reach.right)) * self.scale,
            (y - min(max(y, reach.top), reach.bottom)) * self.scale,
        )


def fitting_scale(box: Box, screen: Box) -> float:
    """No larger than 1:1."""
    return max(min(screen.width / max(box.width, 1), screen.height / max(box.height, 1), 1), _LEAST_SCALE)


def fitted(box: Box, screen: Box) -> Camera:
    return Camera(fitting_scale(box, screen)).pinned(box.centre, screen.centre)
