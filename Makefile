# Short ways to the presets in CMakePresets.json.

PRESET = test
VENV = build/venv
BASE_PYTHON = /usr/bin/python3
PYTHON = $(abspath $(VENV))/bin/python
export PYTHONPATH = $(CURDIR)/build/python

.PHONY: all demo test test-slow test-races fuzz bench wheel test-build tools

all:
	@scripts/install-packages build
	cmake --preset default
	cmake --build build --target tomolith

demo: all
	mkdir -p build/demo
	build/bin/tomolith simulate -o build/demo/scan.h5 --columns 384 --rows 96 --arc 360 --center 197.3 --photons 50000 --overwrite
	build/bin/tomolith recon build/demo/scan.h5 -o build/demo/volume.tif --center auto --overwrite
	build/bin/tomolith preview build/demo/volume.tif -o build/demo/volume.png --overwrite

test: test-build
	ctest --test-dir build --output-on-failure --parallel $$(nproc)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	$(PYTHON) scripts/write_stubs.py --check
	$(PYTHON) -m pytest --numprocesses auto --dist worksteal

test-slow: test-build
	ctest --test-dir build --output-on-failure --build-config Slow --tests-regex _slow
	$(PYTHON) -m pytest -m slow

# ThreadSanitizer on the scheduler, ranks, recon's streaming, batches and the daemon. A report ends the program, and is kept.
test-races: export TOMOLITH_DEVICES = cpu
test-races: export TOMOLITH_PROGRAM = $(CURDIR)/build/races/bin/tomolith
test-races: export TSAN_OPTIONS = halt_on_error=1 suppressions=$(CURDIR)/tests/races.supp log_path=$(CURDIR)/build/races/report
test-races: tools
	cmake --preset races
	cmake --build build/races --target tomolith test_core test_pipeline test_tomo
	rm -f build/races/report.*
	build/races/bin/test_core --gtest_brief=1
	build/races/bin/test_pipeline --gtest_brief=1
	build/races/bin/test_tomo --gtest_brief=1 --gtest_filter='*Split*'
	$(PYTHON) -m pytest -m "not slow and not heavy" $(addprefix tests/commands/test_,run.py serve.py recon.py batches.py)
	! cat build/races/report.* 2>/dev/null

# ARGS may name targets, and the SECONDS for each: make fuzz ARGS="mrc npy SECONDS=600"
fuzz: all
	@scripts/install-packages fuzz
	$(MAKE) --file tests/fuzz/Makefile $(ARGS)

bench: test-build
	$(PYTHON) bench/run.py $(ARGS)

# An sdist and a wheel that bundles its libraries, in build/dist. The wheel is for the Python of the environment.
wheel: tools
	$(PYTHON) -m build --no-isolation --sdist --outdir build/dist
	PATH="$(dir $(PYTHON)):$$PATH" $(PYTHON) -m build --no-isolation --wheel --outdir build/unbundled
	PATH="$(dir $(PYTHON)):$$PATH" auditwheel repair --wheel-dir build/dist build/unbundled/*.whl
	rm -r build/unbundled

test-build: tools
	cmake --preset $(PRESET) -DPython_EXECUTABLE=$(PYTHON)
	cmake --build build

tools:
	@scripts/install-packages build python test
	test -x $(PYTHON) || $(BASE_PYTHON) -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --requirement tests/requirements.txt
