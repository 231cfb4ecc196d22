import cython

from libc cimport math
from libc.stdint cimport int64_t

ctypedef Py_ssize_t index

@cython.locals(sums=double[:, ::1], factor=double)
cpdef product(const double[:, :] sparse, const double[:, ::1] dense)

@cython.locals(sums=double[:, ::1], rows=double[:, ::1], total=double)
cpdef sandwich(const double[:, :] sparse, const double[:, ::1] dense)

@cython.locals(sums=double[:, ::1], total=double)
cpdef add_both_ways(half, const double[:, :] symmetric)

@cython.locals(new=double[:, ::1], rows=double[:, ::1], factor=double, total=double)
cpdef carried(
    const double[:, ::1] old, const double[:, :] leading, const double[::1] kept,
    const double[:, :] axes, const double[:] variances,
)

@cython.locals(new=double[:, ::1], arms=double[::1], length=double, arm=double)
cpdef sheared(const double[:, ::1] old, index state, const double[::1] lever)

@cython.locals(new=double[:, ::1])
cpdef submatrix(const double[:, ::1] square, const int64_t[::1] kept)

cpdef inverse(matrix)

@cython.locals(size=index, determinant=double, pivot=double, factor=double)
cpdef double invert(double[:, ::1] matrix) except? -1

@cython.locals(size=index, ratio=double, odds=double)
cpdef double widen(
    const double[:, :] equations, const double[:] variances, double[:, ::1] solution
) except? -1
