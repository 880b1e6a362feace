"""The zoom and pan of the canvas, and how much of a picture fits on the screen."""

from __future__ import annotations

from typing import NamedTuple

from irstep_viewer.picture.draw import Detail
from irstep_viewer.picture.scene import Box, Size
from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.views import READABLE_SCALE

_LEAST_SCALE = 0.04
_MOST_SCALE = 4.0
_FULL_DETAIL = 0.48
_TITLES = 0.2
_ROOM_STEP = 10
_LEAST_ROOM = Size(720, 470)


class Camera(NamedTuple):
    """The zoom and pan: a point of the picture is on screen at `point * scale + (x, y)`.

    A `screen` argument is the box of the widget that is available.
    """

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

    def with_point_at(self, point: Point, at: Point) -> Camera:
        """This camera, moved so that a point of the picture is at a point of the screen."""
        return Camera(self.scale, at[0] - point[0] * self.scale, at[1] - point[1] * self.scale)

    def zoomed(self, scale: float, at: Point) -> Camera:
        return Camera(min(max(scale, _LEAST_SCALE), _MOST_SCALE)).with_point_at(self.to_picture(*at), at)

    def scrolled_to(self, box: Box, screen: Box) -> Camera:
        """This camera, moved as little as possible to show a box, or to fill the screen with one that is too large."""
        (left, top), (right, bottom) = self.to_screen(*box[:2]), self.to_screen(*box[2:])
        shifts = sorted((screen.left - left, screen.right - right)), sorted((screen.top - top, screen.bottom - bottom))
        return self.moved(*(min(max(0, low), high) for low, high in shifts))

    def kept_near(self, box: Box, screen: Box) -> Camera:
        """This camera, moved so that the middle of the screen is near a box."""
        x, y = self.to_picture(*screen.centre)
        reach = box.expanded(min(screen.width, screen.height) / 3 / self.scale)
        return self.moved(
            (x - min(max(x, reach.left), reach.right)) * self.scale,
            (y - min(max(y, reach.top), reach.bottom)) * self.scale,
        )


def fitting_scale(box: Box, screen: Box) -> float:
    """The scale at which a box fits the screen, but at most 1."""
    return max(min(screen.width / max(box.width, 1), screen.height / max(box.height, 1), 1), _LEAST_SCALE)


def fitted(box: Box, screen: Box) -> Camera:
    return Camera(fitting_scale(box, screen)).with_point_at(box.centre, screen.centre)


def room_on(screen: Box) -> Size:
    """The size of picture that a step is folded into. It changes in steps, and not below a small laptop's."""
    width, height = (size / READABLE_SCALE // _ROOM_STEP * _ROOM_STEP for size in (screen.width, screen.height))
    return Size(max(width, _LEAST_ROOM.width), max(height, _LEAST_ROOM.height))
