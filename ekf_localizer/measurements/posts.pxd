import cython

from libc cimport math
from libc.stdint cimport int64_t

from ekf_localizer.arcs cimport triple

cdef double CLOSE_UP

@cython.locals(
    ranges="const double[:]", usual=double[:, ::1], variances=double[:, :, :, ::1],
    stds="const double[:, :]", square=double,
)
cpdef nominal_variances(seen)

cpdef double hidden_depth(double depth, double radius, double range_per_radius) except? -1

@cython.locals(hidden=double[::1])
cpdef hidden_depths(const double[:] depths, const double[:] radii, const double[:] range_per_radius)

@cython.locals(
    measured=double[:, ::1], ranges="const double[:]", bearings="const double[:]",
    radii="const double[:]", rates="const double[:]",
)
cpdef centres(seen, const int64_t[:] rows, const double[:] depths)

@cython.locals(
    ranges="const double[:]", bearings="const double[:]", offsets="const double[:]",
    table=double[:, :, ::1], mount_x=double, mount_y=double, mount_yaw=double, distance=double,
    yaw=double, x=double, y=double, along=double, across=double, flows=double[2],
)
cpdef tuple place(seen, const double[:, :] variances, triple stds, triple velocity)

@cython.locals(named=int64_t[:], index_of_id=dict)
cpdef named_landmarks(seen, known)
