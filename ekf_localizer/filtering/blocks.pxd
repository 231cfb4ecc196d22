import cython

from libc.stdint cimport int64_t

from ekf_localizer.filtering cimport algebra
from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.innovation cimport Innovation
from ekf_localizer.filtering.steps cimport Transition

cdef index MOST_STEPS, MEAN, VARIANCE, DRIFT_RATE

@cython.final
cdef class BlockState:
    cdef readonly object mean, covariance, noise
    cdef readonly dict spans
    cdef double[::1] x, levels
    cdef double[:, ::1] p, priors, stationary
    cdef tuple _steps
    cdef index _step_count, _updates

    cpdef hold(self, mean, covariance)
    @cython.locals(twin=BlockState)
    cpdef BlockState copy(self)
    cdef (double, double, double) prior_of(self, index state) except *
    cpdef index start_of(self, name) except -1
    @cython.locals(states=int64_t[::1], count=index, state=index)
    cpdef indices(self, names)
    cpdef predict(self, mean, Transition step)
    cpdef correct(self, Innovation innovation, shares=*)
    cpdef shear(self, index state, const double[::1] lever)
    cdef _note(self, step)

@cython.locals(wider=double[:, ::1])
cdef double[:, ::1] _widened(double[:, ::1] table, index count) except *
