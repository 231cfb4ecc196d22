#!/usr/bin/env bash
# Runs a command where Gazebo is at hand and only loopback exists; `make test-gazebo` calls it.
# Usage: gazebo.sh FOLDER PYTHON ARGUMENT...
# Gazebo Harmonic is installed in FOLDER if it is not there yet.
set -euo pipefail
GAZEBO=$(realpath --canonicalize-missing "$1") python=$2
shift
PATH=$PATH:/usr/sbin:/sbin

fail() {
  echo "make test-gazebo: $*" >&2
  exit 1
}

install() {
  local prefix=$GAZEBO/$1
  shift
  [[ $(cat "$prefix/installed" 2>/dev/null) != "$*" ]] || return 0
  command -v micromamba >/dev/null ||
    fail "micromamba is missing. It installs Gazebo; get it from https://mamba.readthedocs.io"
  echo "Installing $* from conda-forge in $prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@"
  echo "$*" >"$prefix/installed"
}

[[ $(uname) == Linux ]] || fail "it needs Linux, for a network namespace."
"$python" -c "import rclpy" 2>/dev/null || fail "rclpy is missing. Source a ROS 2 and try again."
command -v ip >/dev/null || fail "ip is missing. On Debian or Ubuntu: sudo apt install iproute2"
[[ $(ldconfig --print-cache) == *libEGL_* ]] ||
  fail "no EGL driver is there to render the lidar." \
    "On Debian or Ubuntu: sudo apt install libegl-mesa0 libgl1-mesa-dri"
unshare --map-root-user --net true ||
  fail "unshare cannot make a network namespace. Run as root, or allow user namespaces."

# Two environments, as Harmonic's Python bindings are not served. Its successor's speak with it.
install server gz-sim8
install bindings gz-transport14-python gz-msgs11-python \
  "python=$("$python" -c "import sysconfig; print(sysconfig.get_python_version())")"

# Gazebo finds its peers by multicast, which must not reach the real network.
export GAZEBO GZ_IP=127.0.0.1 GZ_PARTITION=test
exec unshare --map-root-user --net sh -ec '
  ip link set lo up multicast on
  ip route add 224.0.0.0/4 dev lo
  exec "$@"' sh "$@"
