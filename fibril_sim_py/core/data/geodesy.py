"""Places the world on the Earth. The world's axes are east, north and up."""

import math
from typing import Annotated

from msgspec import Meta

from ..math.rotations import Vec3
from .config import Config

# The WGS 84 ellipsoid.
_EQUATOR_M = 6_378_137.0
_FLATTENING = 1 / 298.257223563
_E2 = _FLATTENING * (2 - _FLATTENING)  # The square of the eccentricity.


class Geodetic(Config, frozen=True, kw_only=True):
    """Gives the place of the world's origin on the Earth.

    The altitude is above the WGS 84 ellipsoid. The heading is the angle of the world's X axis,
    counter-clockwise from east.
    """

    latitude_deg: Annotated[float, Meta(ge=-90, le=90)]
    longitude_deg: Annotated[float, Meta(ge=-360, le=360)]
    altitude_m: Annotated[float, Meta(ge=-1e6, le=1e8)] = 0.0
    heading_rad: float = 0.0

    def of(self, point_m: Vec3) -> Vec3:
        """Give the latitude, longitude and altitude of a point of the world."""
        east, north, up = point_m
        latitude = math.radians(self.latitude_deg)
        east, north = turned(east, north, self.heading_rad)
        sin, cos = math.sin(latitude), math.cos(latitude)
        normal_m = _normal_m(sin)
        # In axes at the Earth's centre, turned so that X is below the origin's meridian.
        x = (normal_m + self.altitude_m + up) * cos - north * sin
        z = (normal_m * (1 - _E2) + self.altitude_m + up) * sin + north * cos
        from_axis_m = math.hypot(x, east)
        for _ in range(8):  # Each round gains two digits.
            sin = math.sin(latitude)
            latitude = math.atan2(z + _E2 * _normal_m(sin) * sin, from_axis_m)
        sin, cos = math.sin(latitude), math.cos(latitude)
        altitude_m = from_axis_m * cos + z * sin - _EQUATOR_M**2 / _normal_m(sin)
        longitude_deg = math.remainder(self.longitude_deg + math.degrees(math.atan2(east, x)), 360)
        return math.degrees(latitude), longitude_deg, altitude_m


def turned(x: float, y: float, angle_rad: float) -> tuple[float, float]:
    """Rotate a plane vector counter-clockwise."""
    sin, cos = math.sin(angle_rad), math.cos(angle_rad)
    return (x * cos - y * sin, x * sin + y * cos) if angle_rad else (x, y)


def _normal_m(sin_latitude: float) -> float:
    """Give the ellipsoid's radius of curvature in the prime vertical."""
    return _EQUATOR_M / math.sqrt(1 - _E2 * sin_latitude**2)
