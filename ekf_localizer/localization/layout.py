"""The names of the blocks of the filter's state."""

from typing import NamedTuple

# The blocks of the state. These four come first, in this order.
POSE = "pose"
SLIP = "slip"
"""The passing error of the velocity: ahead, left and round."""
ODOMETRY = "odometry"
"""`bicycle.CALIBRATION`; as a block of noise levels, `bicycle.NOISES`."""
GYRO = "gyro"


class SensorBlock(NamedTuple):
    """`SensorValues`; as a block of noise levels, `posts.NOISES` and then the noises at rest."""

    sensor: str


class Distortion(NamedTuple):
    """The lasting error in the range and bearing of one landmark from one sensor."""

    sensor: str
    landmark: int


class WallDistortion(NamedTuple):
    """The lasting error of a sensor's fit to the walls. Its levels are noise, that, and at rest."""

    sensor: str
    kind: str = "walls"  # Or it would equal the `SensorBlock`.


class Misplacement(NamedTuple):
    """The error of a landmark's x and y in the map."""

    landmark: int


USUAL_MAP_ERROR = 0.02  # m


class MapError(NamedTuple):
    """The error that the map's landmarks have beyond their `std`."""

    variance: float = USUAL_MAP_ERROR**2
    squares: float = 0.0
    freedom: float = 0.0
    """Fading sums over the landmarks that have left the state."""
    evidence: float = 0.0
    """The degrees of freedom of those and of the ones in view."""
