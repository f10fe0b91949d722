# python3, unless only another on the path is of a version that pyproject.toml allows.
SUITS = import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for each in python3 python3.13 python3.12 python3.11; do \
	$$each -c "$(SUITS)" 2>/dev/null && echo $$each && exit; done; echo python3)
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

# On Linux, torch brings several GB for a GPU. make run TORCH=cpu takes its build without them.
$(VENV)/.app: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
ifdef TORCH
	$(BIN)/python -m pip install --no-deps $(shell grep ^torch== requirements.txt) \
		--index-url https://download.pytorch.org/whl/$(TORCH)
endif
	$(BIN)/python -m pip install -r requirements.txt -e .
	touch $@

$(VENV)/.dev: $(VENV)/.app requirements-dev.txt
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@
