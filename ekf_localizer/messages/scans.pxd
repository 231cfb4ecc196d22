import cython

from libc cimport math  # So the .py's calls of `math` are C's.

cdef double inf, nan, LEAST_RANGE, JUST_UNDER

@cython.locals(beams=cython.double[::1], beam=Py_ssize_t, distance=double, is_blocked=bint)
cdef _ranges(const float[:] sent, double range_min, double nearest, double farthest)
@cython.locals(beams=cython.double[::1], beam=Py_ssize_t)
cdef _intensities(const float[:] sent)
@cython.locals(x=double, y=double, z=double, distance=double, point=cython.doublecomplex,
               by_x=cython.doublecomplex, by_y=cython.doublecomplex, by_z=cython.doublecomplex)
cpdef read_cloud(message, sensor, mount)
cdef bint _is_id(value) except -1
