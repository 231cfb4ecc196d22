import cython

from libc cimport math
from libc.stdint cimport int64_t

from ekf_localizer.arcs cimport triple, wrapped

@cython.locals(start=triple, end=triple, distance=double, bearing=double, offset=double)
cpdef to_mid_sweep(double[:, :] returns, triple mount, ends)

@cython.locals(placed=double[:, ::1], x=double, y=double)
cpdef deskew(const double[:] ranges, const double[:] bearings, const double[:] offsets, mount, ends)

@cython.locals(
    residuals=double[:, ::1], jacobians=double[:, :, ::1], view="const double[:]",
    row=Py_ssize_t, part=int, c=double, s=double, mount_x=double, mount_y=double, dx=double,
    dy=double, ahead=double, left=double, distance=double, scale=double, delay=double, miss=double,
    by_ahead=double, by_left=double, by_turn=double, by_time=double, nearest=double,
)
cpdef compare(
    const double[:, :] measured, const double[:] offsets, const double[:, :] points,
    const int64_t[:] looks, const double[:, :] viewpoints,
)
