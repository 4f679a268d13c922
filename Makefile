PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m compileall -q server/locum && $(BIN)/pytest --numprocesses 2 --dist loadfile
LONG_TESTS := server/tests/console server/tests/chaos server/tests/test_packaging.py \
	server/tests/test_benchmarks.py compat_tests/test_real_model.py

.PHONY: run install test test-long test-deploy test-offline check bench chaos eval eval-documents eval-research lock

run: .venv/.runtime
	@$(BIN)/python server/console/bundle.py
	@exec $(BIN)/locum serve $(ARGS)

install: .venv/.dev
	@$(BIN)/python server/console/bundle.py

test: .venv/.dev
	$(PYTEST) $(addprefix --ignore=,$(LONG_TESTS)) $(ARGS)

test-long: .venv/.dev
	$(PYTEST) $(LONG_TESTS) $(ARGS)

test-deploy: .venv/.dev
	LOCUM_COMPAT_NGINX=1 $(BIN)/pytest deploy/tests compat_tests --ignore compat_tests/test_real_model.py $(ARGS)

test-offline: .venv/.dev
	$(BIN)/pytest server/tests/moving/proof_offline.py $(ARGS)

check: .venv/.dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python server/console/bundle.py check

bench: .venv/.dev
	cd server && ../$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/.dev
	cd server && ../$(BIN)/python -m tests.chaos $(ARGS)

eval: .venv/.dev $(if $(ARGS),,eval-research)
	cd server && ../$(BIN)/python -m evals $(ARGS)

eval-research: .venv/.dev
	cd server && ../$(BIN)/python -m evals.research $(ARGS)

eval-documents: .venv/.dev
	cd server && ../$(BIN)/python -m evals.documents $(ARGS)

lock:
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Locum needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Locum's Python packages into .venv ..."
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Locum's Python packages and development tools into .venv ..."
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.runtime
