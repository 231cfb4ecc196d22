# The environment: where it goes, its Python, and which ROS wheels it gets when no ROS is sourced
# (jazzy, kilted or none).
VENV ?= .venv
PYTHON ?= python3
ROS_WHEELS ?= jazzy
# Where `make test-gazebo` installs Gazebo, which takes 3.5 GB.
GAZEBO ?= .venv-gazebo

BIN := $(VENV)/bin
# Named after the ROS in use, so that sourcing another one sets the environment up again.
READY := $(VENV)/ready-$(if $(ROS_DISTRO),sourced-$(ROS_DISTRO),$(ROS_WHEELS))

# The modules that Cython compiles have their C types beside them.
C_TYPES := $(wildcard ekf_localizer/*.pxd ekf_localizer/*/*.pxd)
COMPILED := $(C_TYPES) $(C_TYPES:.pxd=.py)

export OPENBLAS_NUM_THREADS := 1

.PHONY: setup demo lint test test-gazebo benchmark

setup: $(READY)

$(READY): setup.py package.xml $(wildcard tools/setup_env.sh tools/ros_wheels/*.txt tools/interfaces/*/*/*) $(COMPILED)
	@tools/setup_env.sh "$(VENV)" "$(PYTHON)" "$(ROS_WHEELS)" "$@"

demo: setup
	$(BIN)/ekf-localizer demo

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test: lint
	$(BIN)/pytest

test-gazebo: setup
	tools/gazebo.sh "$(GAZEBO)" $(BIN)/python -m pytest -rA test/gazebo

benchmark: setup
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.map_loading
	$(BIN)/python -m benchmarks.node
