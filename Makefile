# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check install --quiet --constraint constraints.txt
KERNEL_SOURCES := setup.py host/midge/_packets.pyx $(wildcard shared/midge_core/kernels/*.py host/midge/compiler/*.py)

.PHONY: demo test lint bench install-check clean

demo: .venv/midge.stamp
	$(BIN)/midge demo

test: lint
	$(BIN)/pytest --numprocesses auto --dist worksteal
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses auto --dist worksteal $(addprefix tests/midge/, \
		bounds_are_checked.py markers intruders labeling sim app/test_statistics.py test_camera.py test_codes.py \
		sources/test_binary_formats.py sources/test_bags.py sources/test_fuzzing.py)

lint: .venv/midge.stamp .venv/test.stamp .venv/micropython.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy
	$(BIN)/mypy --config-file tools/mypy_board.ini

bench: .venv/midge.stamp .venv/test.stamp
	$(BIN)/python -m tools.bench $(TOPICS)

install-check: .venv/test.stamp
	tools/check_install.sh

clean:
	rm -rf .venv build dist shared/midge_core/_kernels.*.so host/midge/_packets.*.so

.venv/pip.stamp:
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	touch $@

.venv/midge.stamp: .venv/pip.stamp pyproject.toml constraints.txt $(KERNEL_SOURCES)
	$(PIP) --editable .
	touch $@

.venv/test.stamp: .venv/pip.stamp pyproject.toml constraints.txt
	$(PIP) --group test
	touch $@

# In a folder of their own, or they would hide CPython's modules of the same names.
.venv/micropython.stamp: .venv/pip.stamp pyproject.toml constraints.txt
	rm -rf .venv/micropython
	$(PIP) --group micropython --target .venv/micropython
	touch $@
