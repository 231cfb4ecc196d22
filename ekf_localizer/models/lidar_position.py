"""A lidar that reports where an object is: x and y, of the kinematics x, y, vx, vy."""

import numpy as np

from ekf_localizer.filtering.nonlinear import Model

POSITION = Model.linear(np.eye(2, 4))
