import cython

from libc cimport math

from ekf_localizer.arcs cimport triple
from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.localization.belief cimport Belief
from ekf_localizer.localization.movement cimport Move, is_parked
from ekf_localizer.localization.prediction cimport predict
from ekf_localizer.localization.sensor cimport SensorValues
from ekf_localizer.motion.odometer cimport Odometer

@cython.final
cdef class View:
    cdef readonly object observations, ranged, variances
    cdef readonly SensorValues values
    cdef readonly triple velocity
    cdef readonly bint was_parked
    cdef object _ends

    @cython.locals(
        ranges="const double[:]", bearings="const double[:]", points=double[:, ::1], x=double,
        y=double, yaw=double,
    )
    cpdef points(self, belief)

@cython.locals(distance=double)
cpdef View look(Belief belief, seen, Odometer odometer, double wheelbase)

@cython.locals(nominal=double[:, :, :, ::1], variances=double[:, ::1], factors=double[::1])
cpdef sighting_variances(Belief belief, View view)

cpdef index first_level(Belief belief, View view) except -1

@cython.locals(own=double[:, :])
cpdef tuple match(Belief belief, View view, known, pose_covariance, map_variance=*)

cpdef note_outcome(Belief belief, frame, matches, double coarseness)
