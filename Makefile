PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed
FOLDERS := adapters domain entrypoints ports testing

.PHONY: run demo test check format bench install

run: install
	$(BIN)/mailward serve

demo: install
	$(BIN)/mailward demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

check: install $(FOLDERS:%=build/typing/mailward/%)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/typing && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p mailward
	PYTHONPATH=build/typing $(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: install
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Where Python may not save bytecode itself, compiling would double the time of every start.
install: $(INSTALLED)
	@$(BIN)/python -m compileall -q $(FOLDERS)

$(INSTALLED): pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked --compile-bytecode --python $(PYTHON)
	touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

# mypy cannot follow the package-dir mapping, so it gets the namespace as links.
build/typing/mailward/%:
	mkdir -p $(@D)
	ln -s ../../../$* $@
