PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# On every core, unlike pip, and without the libraries' tests. Files for other versions of Python fail.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
# One thread for each process, since the tests are many and small.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto

.PHONY: run test test-slow test-gpu check-gpu lint clean figures notebooks bench-lasso

run: .venv/installed
	$(BIN)/probe run --evidence $(ARGS)

test: .venv/installed-dev
	$(PYTEST) -m 'not slow' --maxprocesses 8 --dist loadfile --no-loadscope-reorder $(ARGS)

test-slow: .venv/installed-dev
	$(PYTEST) -m slow --maxprocesses 8 --dist loadfile $(ARGS)

test-gpu: .venv/installed-dev
	$(PYTEST) -m gpu --maxprocesses 6 $(ARGS)

# Every GPU test, and then, whatever they say, the benchmark with the device to itself.
check-gpu:
	$(MAKE) test-gpu ARGS=; tests=$$?; \
	$(BIN)/python -m benchmarks.extraction --device cuda --relations 0 $(ARGS) && exit $$tests

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

figures: .venv/installed-dev
	$(BIN)/python -m figures $(ARGS)

notebooks: .venv/installed-dev
	$(BIN)/python notebooks/store_outputs.py

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(COMPILE)
	touch $@

.venv/installed-dev: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	$(COMPILE)
	touch .venv/installed $@

# adelie needs an older NumPy, so the peers get an environment of their own.
bench-lasso: .venv/installed-dev
	$(PYTHON) -m venv build/peers
	build/peers/bin/pip install --quiet adelie==1.1.52 skglm==0.5 scikit-learn==1.9.1
	$(BIN)/python -m benchmarks.lasso --sst $(SST) --peer-python build/peers/bin/python
