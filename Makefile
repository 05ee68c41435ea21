PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# With ROS sourced, its own rclpy is used. Without, the pinned wheels are.
ifeq ($(ROS_DISTRO),)
ROS_EXTRA := ros
else
VENV_FLAGS := --system-site-packages
PIP_FLAGS := -c config/constraints-ros.txt
endif
comma := ,
MARKS := not slow
# Compiling only what gets imported halves the installation.
unexport PYTHONDONTWRITEBYTECODE
install = $(BIN)/pip install --quiet --no-compile $(PIP_FLAGS) -e ".$(if $(1),[$(1)])"

.PHONY: setup setup-train demo test pytest test-all lint test-launch test-browser docs figures

setup: $(VENV)/.run
setup-train: $(VENV)/.train

$(VENV)/.run: setup.py
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(call install,$(ROS_EXTRA))
	touch $@

$(VENV)/.train: $(VENV)/.run
	$(call install,train$(comma)unitree$(comma)cluster$(comma)dev)
	touch $@

demo: setup
	$(BIN)/biped-adapt demo

lint: setup-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# mypy uses one core, so the tests start beside it.
test: setup-train
	$(MAKE) --no-print-directory -j 2 lint pytest MARKS="$(MARKS)"

pytest: setup-train
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "$(MARKS)"

test-all: MARKS :=
test-all: test

# Runs in the sourced colcon workspace, with the Python that has ROS's launch packages.
LAUNCH_PYTHON ?= python3
test-launch:
	$(LAUNCH_PYTHON) -m test.launch.run

test-browser: setup-train
	$(BIN)/pip install --quiet playwright
	$(BIN)/python -m pytest test/ros/graph/browser_test.py

docs: setup
	$(BIN)/python -m biped_adapt.ros.bringup.parameter_docs > docs/parameters.md

# Takes hours, and goes on where it was stopped. ONLY="core harm" limits it to those tables.
figures: setup-train
	$(BIN)/python -m figures $(ONLY)
