import cython

from libc cimport math
from libc.stdint cimport int64_t

ctypedef Py_ssize_t index

cdef index LARGE

@cython.locals(rows=Py_ssize_t[4], factors=double[4], count=index, term=index, total=double)
cpdef add_product(double[:, ::1] sums, const double[:, :] left, const double[:, ::1] right)
cpdef add_dense_product(double[:, ::1] sums, double[:, :] left, double[:, ::1] right)
cpdef assign(double[:, ::1] target, double factor, const double[:, :] source)

@cython.locals(mean=double)
cpdef symmetrize(double[:, ::1] square)

@cython.locals(sums=double[:, ::1], rows=double[:, ::1], total=double)
cpdef sandwich(const double[:, :] sparse, const double[:, ::1] square)

@cython.locals(length=double, arm=double)
cpdef shear(double[:, ::1] square, index state, const double[::1] lever)

@cython.locals(new=double[:, ::1])
cpdef submatrix(const double[:, ::1] square, const int64_t[::1] kept)

@cython.locals(size=index, determinant=double, pivot=double, factor=double)
cpdef double invert(double[:, ::1] matrix) except? -1

@cython.locals(size=index, ratio=double, odds=double)
cpdef double widen(
    const double[:, :] equations, const double[:] variances, double[:, ::1] solution
) except? -1
