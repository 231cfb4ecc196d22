import cython

from libc cimport math

from ekf_localizer.arcs cimport arc_between, arc_end, scaled, triple
from ekf_localizer.motion.bicycle cimport Travel, cornering_rate

cdef double SMOOTHING_TIME, JITTER_TIME, FIRST_READINGS, LEAST_JITTER, SLACK, STAND_IN
cdef double FAINT_SPEED, FAINT_YAW_RATE

@cython.final
cdef class _Signal:
    cdef double raw, smooth, smoother, steady, change, jitter, spread, samples, top

    @cython.locals(new=_Signal)
    cdef _Signal follow(self, double raw, double elapsed)
    cdef double present(self) except? -1
    cdef double plain(self, double faint) except? -1

@cython.final
cdef class _Entry:
    cdef readonly object odometry
    cdef double stamp
    cdef _Signal ahead, left, turn
    cdef Travel rates, totals

    cdef _Signal signal(self, int axis)
    cdef _follow(self, _Entry previous)

@cython.final
cdef class Odometer:
    cdef readonly list stamps
    cdef list _entries
    cdef public Odometer gyro

    cpdef bint add(self, odometry) except -1
    cpdef double silence_around(self, double time) except? -1
    cpdef forget_before(self, double time)
    cpdef Travel totals(self, double time)
    cpdef Travel steady_second(self, double time)
    @cython.locals(since=double, until=double, plain=double)
    cpdef double velocity_change(self, double start, double end, int axis) except? -1
    @cython.locals(entry=_Entry, low=Py_ssize_t, high=Py_ssize_t)
    cdef Py_ssize_t _place(self, double time) except -1
    cdef _Entry _entry(self, double time)

cpdef Travel travel_between(Travel start, Travel end)
cdef Travel _carry(Travel totals, triple velocity, Travel rates, double elapsed)
