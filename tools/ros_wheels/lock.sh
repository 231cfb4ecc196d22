#!/usr/bin/env bash
# Writes DISTRO.txt: the ros-* wheels that the tests need, with the hashes for every Python.
# Usage: lock.sh jazzy|kilted. Needs uv.
set -euo pipefail
distro=$1

to_run=(rclpy rmw-fastrtps-cpp sensor-msgs nav-msgs visualization-msgs diagnostic-msgs std-srvs)
to_generate_messages=(
  rosidl-default-generators rosidl-core-generators ament-package ament-cmake ament-cmake-ros
  ament-cmake-include-directories ament-cmake-gmock ament-cmake-gtest ament-cmake-pytest
)
case $distro in
  jazzy) to_generate_messages+=(python-cmake-module) ;;
  kilted) to_generate_messages+=(ament-cmake-ros-core) ;;
esac

printf "ros-$distro-%s\n" "${to_run[@]}" "${to_generate_messages[@]}" |
  uv pip compile - --quiet --generate-hashes --no-header --no-annotate |
  awk '/^[a-z]/ { keep = /^ros-/ } keep' >"$(dirname "$0")/$distro.txt"
