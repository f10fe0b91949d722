PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run test lint

# make run PROJECT=my-project opens that folder instead of the last one used.
run: $(VENV)/.app
	$(BIN)/dugong $(PROJECT)

# Browser tests use the Chromium or Chrome on the path, or else Playwright's own.
test: $(VENV)/.dev
	@$(BIN)/python -c "from tests.browser.driver import find_chromium as f; assert f()" 2>/dev/null \
		|| $(BIN)/playwright install chromium
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(VENV)/.app: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -r requirements.txt -e .
	touch $@

$(VENV)/.dev: $(VENV)/.app requirements-dev.txt
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@
