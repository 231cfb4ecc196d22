import cython

from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.localization.belief cimport Belief
from ekf_localizer.localization.clocks cimport odometry_lag
from ekf_localizer.localization.forecast cimport Forecast
from ekf_localizer.motion.odometer cimport Odometer

cdef double HISTORY, SLOWING, SAME_TIME

@cython.final
cdef class _Event:
    cdef double time
    cdef object observations
    cdef readonly Belief after
    cdef bint reported

@cython.final
cdef class Timeline:
    cdef readonly object landmark_map, wall_map, parameters, dropped
    cdef public bint matching
    cdef readonly Odometer odometer
    cdef readonly double now
    cdef Belief _origin
    cdef Forecast _forecast
    cdef dict _ages
    cdef list _events
    cdef index _applied
    cdef readonly object gyro_watch

    cdef Belief _latest(self)
    cdef double _covered_until(self, Belief belief) except? -1
    cdef Forecast _forecast_from(self, Belief belief)
    cdef index _place(self, double time) except -1
    cdef _Event _event(self, index place)
    cdef _rewind(self, index place)
    cdef _forget_old(self)
