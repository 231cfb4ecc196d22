import cython

from libc.stdint cimport int64_t

from ekf_localizer.filtering.algebra cimport carried, index, product, sheared, submatrix

cdef index MOST_STEPS

@cython.final
cdef class BlockState:
    cdef public object mean, covariance, prior_means, prior_variances, drift_rates, stationary
    cdef readonly object noise
    cdef readonly dict spans
    cdef list _steps
    cdef index _updates

    @cython.locals(twin=BlockState)
    cpdef BlockState copy(self)

    cpdef index start_of(self, name) except -1

    @cython.locals(states=int64_t[::1], count=index, state=index)
    cpdef indices(self, names)

    cdef _note(self, step)
