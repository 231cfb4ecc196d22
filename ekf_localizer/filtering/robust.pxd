import cython

from libc cimport math

from ekf_localizer.filtering.algebra cimport index, widen

@cython.locals(
    weights=double[:, ::1], narrowed=double[:, ::1], size=index, worst=index, limit=double,
    excess=double, square=double, factor=double,
)
cpdef tuple outlier_variances(const double[::1] innovation, double[:, ::1] information)

@cython.locals(
    tables=double[:, :, ::1], equations=double[:, ::1], count=index, limit=double, weighted=double
)
cpdef list jump_evidence(
    const double[::1] innovation, const double[:, ::1] information, const double[:, :] by_jump,
    const double[:, :] variances, index outliers,
)

@cython.locals(total=double)
cdef double _pull(const double[::1] innovation, const double[:, ::1] information, index row) except? -1
