# Short ways to the presets in CMakePresets.json.

PRESET = test
PYTHON = build/venv/bin/python

.PHONY: all demo test test-slow bench test-build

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
	$(PYTHON) -m pytest --numprocesses auto

test-slow: test-build
	ctest --test-dir build --output-on-failure --build-config Slow --tests-regex _slow
	$(PYTHON) -m pytest -m slow

bench: test-build
	$(PYTHON) bench/run.py $(ARGS)

test-build:
	@scripts/install-packages build test
	cmake --preset $(PRESET)
	cmake --build build
	test -x $(PYTHON) || /usr/bin/python3 -m venv build/venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --requirement tests/requirements.txt
