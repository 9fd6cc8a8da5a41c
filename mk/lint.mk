# `make lint` checks format, warnings and the direction of includes. `make format` mends the format.

CXX_FILES = $(shell find extension worker test -name '*.cpp' -o -name '*.h')
SHELL_FILES = .ci/run $(shell find scripts test -name '*.sh')
RUFF = $(firstword $(wildcard $(MYSQL_CDC_TOOLS)/ruff/bin/ruff) $(shell command -v ruff))
TIDY_STAMPS = $(SOURCES:%.cpp=build/tidy/%.ok)

.PHONY: lint lint-text lint-tidy format

lint:
	@scripts/install-packages.sh lint
	@scripts/install-tools.sh ruff
	@$(MAKE) $(SUBMAKE_FLAGS) --keep-going WERROR=1 lint-text all lint-tidy

lint-text:
	@clang-format --dry-run --Werror $(CXX_FILES)
	$(TEST_PYTHON) scripts/check_includes.py
	shellcheck $(SHELL_FILES)
	$(if $(RUFF),$(RUFF) check --quiet . && $(RUFF) format --quiet --diff .,@echo "SKIP: ruff is not installed")

lint-tidy: $(TIDY_STAMPS)

# The object stands for the source and all the headers that it includes.
build/tidy/%.ok: %.o .clang-tidy
	@echo clang-tidy $*.cpp
	@clang-tidy --quiet $*.cpp -- -std=c++20 -fno-caret-diagnostics $(CPPFLAGS)
	@mkdir -p $(@D) && touch $@

format:
	@clang-format -i $(CXX_FILES)
	$(if $(RUFF),$(RUFF) check --quiet --fix-only . && $(RUFF) format --quiet .)
