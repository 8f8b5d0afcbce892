# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
TOOLS := micromamba create -y -q -p "$(CURDIR)/build/tools" -c conda-forge actionlint geckodriver seaweedfs
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/build/tools/bin:$(PATH)

.PHONY: images demo test test-lowest lint lint-script bench docs site browser-tools actionlint cluster-tools agent-tools

demo: .venv/installed
	@echo '$$ tracekit scan sample_traces/recommended'
	@$(BIN)/tracekit scan sample_traces/recommended; test $$? -eq 1
	@echo
	@echo '$$ tracekit lint sample_traces/loan --rules loan'
	@$(BIN)/tracekit lint sample_traces/loan --rules loan; test $$? -eq 1
	@echo
	@echo '$$ tracekit stats sample_traces/loan --rules loan'
	@$(BIN)/tracekit stats sample_traces/loan --rules loan
	@mkdir -p build/demo
	$(BIN)/tracekit diagram sample_traces/loan --rules loan -o build/demo/diagram.svg
	$(BIN)/tracekit report sample_traces/loan --rules loan -o build/demo/report.html

test: .venv/installed-dev
	$(BIN)/python -m compileall -q tracekit
	$(BIN)/pytest -q -n auto

# The tests, with the oldest release of each dependency that pyproject.toml allows.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip compile --quiet pyproject.toml --extra mcp --extra serve --no-deps --resolution lowest-direct -o build/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python build/lowest/bin/python --editable . --group dev -c build/lowest/pins.txt
	PATH="$(CURDIR)/build/lowest/bin:$$PATH" build/lowest/bin/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports

# The report's script and styles. Needs Node.
lint-script: browser-tools
	npm run --silent lint

docs: .venv/installed
	$(BIN)/python scripts/make_docs.py

# The manual as a website, in build/site. A broken link fails it.
site: .venv/installed-docs
	$(BIN)/python scripts/stage_site.py
	$(BIN)/zensical build --clean --strict

images: .venv/installed-dev
	$(BIN)/tracekit diagram sample_traces/loan --rules loan -o docs/images/diagram.svg
	$(BIN)/python scripts/make_report_image.py
	$(BIN)/python scripts/run_notebooks.py

browser-tools:
	npm install --no-package-lock --no-audit --no-fund
	command -v geckodriver || $(TOOLS)
	cd tests/mermaid && npm install --no-package-lock --no-audit --no-fund
	cd tests/mcp_client && npm install --no-package-lock --no-audit --no-fund
	cd tests/node_exporter && npm install --no-package-lock --no-audit --no-fund

actionlint:
	command -v actionlint || $(TOOLS)

# For tests/execute/test_cluster.py: Ray, an S3 client and an S3 server.
cluster-tools: .venv/installed-dev
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group cluster
	command -v weed || $(TOOLS)

# For tests/agents: four coding agents, and the Node that Pi needs. No install script runs, so no agent starts here.
agent-tools:
	test -x build/node/bin/node || micromamba create -y -q -p "$(CURDIR)/build/node" -c conda-forge nodejs=22
	cd tests/agents && npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error

# For some rows only: make bench BENCH="otlp small-file --repeats 3"
bench: .venv/installed-bench
	$(BIN)/python -m compileall -q tracekit
	$(BIN)/python benchmarks/run.py $(BENCH)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable . --group dev
	@touch $@

.venv/installed-docs: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group docs
	@touch $@

.venv/installed-bench: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable . --group bench
	@touch $@
