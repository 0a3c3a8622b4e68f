PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo quick test lint docs rivals

demo: $(VENV)/.demo
	$(BIN)/python examples/quickstart.py $(if $(CSV)$(ARFF),"$(CSV)$(ARFF)") \
		$(if $(DATE),--date="$(DATE)") $(if $(TEXT),--text="$(TEXT)") \
		$(if $(TAGS),--tags="$(TAGS)") $(if $(SEPARATOR),--separator="$(SEPARATOR)") \
		$(if $(DELIMITER),--delimiter="$(DELIMITER)") $(if $(LABELS),--labels="$(LABELS)") \
		$(if $(DATE_FORMAT),--date-format="$(DATE_FORMAT)") \
		$(if $(ENCODING),--encoding="$(ENCODING)") $(if $(QUOTED),--quoted="$(QUOTED)") \
		--plot drift.png --report report.html

quick: lint
	$(BIN)/python -m pytest -n auto -m "not slow and not real_data"

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.dev
	$(BIN)/python -m sphinx -W --keep-going -q docs build/docs

rivals: $(VENV)/.dev
	$(BIN)/python examples/benchmarks/label_trees.py
	$(BIN)/python examples/benchmarks/timer.py against_the_timer
	$(BIN)/python examples/benchmarks/speed.py whole_streams one_row_calls raw_text

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Each marks an extra as installed.
$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
