import cython

from libc cimport math

from ekf_localizer.filtering.algebra cimport (
    add_dense_product, add_product, assign, index, invert, symmetrize, widen
)

@cython.final
cdef class Innovation:
    cdef readonly double[::1] pulls, extra
    cdef readonly double[:, ::1] jacobian, information
    cdef const double[:] _values
    cdef double[:, ::1] _spread, _cross

    @cython.locals(squares=double[:, :, ::1], turned=double[:, ::1])
    cdef _prepare(self, const double[:, ::1] covariance, const double[:, :] noise)

    @cython.locals(total=double)
    cpdef double nis(self) except? -1

    @cython.locals(weights=double[::1], worst=index, limit=double, excess=double, factor=double)
    cpdef dict temper_outliers(self)

    @cython.locals(
        tables=double[:, :, ::1], equations=double[:, ::1], by_jump=double[:, ::1], limit=double,
        weighted=double,
    )
    cpdef list jump_evidence(self, const double[:, :] variances, index outliers)

    @cython.locals(cross=double[:, ::1], gain=double[:, ::1])
    cpdef correct(self, double[::1] mean, double[:, ::1] covariance)

    cdef double _square(self, index row) except? -1

    @cython.locals(total=double)
    cdef _find_pulls(self)
