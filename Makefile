PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check
EXTRAS := postgres,nats,notify,bench,bench-more,test,lint
# Without cached bytecode, each process that a test or benchmark starts would compile Latchlog anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-console test-upgrade lint bench constraints

help:
	@echo "make demo         run the bank statements example to its end"
	@echo "make test         run the tests"
	@echo "make test-console run the console's tests in Firefox, and over TLS through a PostgreSQL failover"
	@echo "make test-upgrade take over what the first release left, installing it from the git history"
	@echo "make lint         check style, types and imports"
	@echo "make bench        run the benchmarks beside their peers"
	@echo "make constraints  pin the newest versions of the dependencies in constraints.txt"

demo: $(VENV)/installed
	@PATH="$(BIN):$$PATH" sh examples/statements/demo.sh

# Many tests mostly wait, so two cores need four workers. A file stays whole, since its tests may share a server.
test: $(VENV)/installed-extras
	PATH="$(BIN):$$PATH" python -m pytest -n 4 --dist loadfile $(ARGS)

# CI=true makes a failure of a skip, so a missing browser or server can't pass for a success.
test-console: $(VENV)/installed-extras
	PATH="$(BIN):$$PATH" CI=true LATCHLOG_TEST_BROWSER=firefox python -m pytest tests/console $(ARGS)
	PATH="$(BIN):$$PATH" CI=true LATCHLOG_TEST_DEPLOYMENT=proxy,failover python -m pytest tests/console $(ARGS)

test-upgrade: $(VENV)/installed-extras
	PATH="$(BIN):$$PATH" python -m pytest tests/upgrade $(ARGS)

lint: $(VENV)/installed-extras
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

bench: $(VENV)/installed-extras
	"$(BIN)/python" -m benchmarks --peers $(ARGS)

constraints: $(VENV)/created
	$(INSTALL) --upgrade --upgrade-strategy eager --editable ".[$(EXTRAS)]"
	"$(BIN)/python" -m pip freeze --exclude-editable > constraints.txt

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Latchlog needs Python 3.11 or later: name one, as in make PYTHON=python3.12")'
	$(PYTHON) -m venv "$(VENV)"
	@touch "$@"

$(VENV)/installed: $(VENV)/created pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable .
	@touch "$@"

$(VENV)/installed-extras: $(VENV)/created pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable ".[$(EXTRAS)]"
	@touch "$@" "$(VENV)/installed"
