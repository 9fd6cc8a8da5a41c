# `make lint` checks format, warnings, the direction of includes, and that the code compiles for the newest PostgreSQL.
# `make format` mends the format.

SHELL_FILES = .ci/run $(shell find scripts test -name '*.sh')
RUFF = $(firstword $(wildcard $(MYSQL_CDC_TOOLS)/ruff/bin/ruff) $(shell command -v ruff))
NEWEST_HEADERS = $(shell $(MYSQL_CDC_TOOLS)/pg18/bin/pg_config --includedir-server)

# Most of the time for a file goes into the headers that it includes, so each folder is checked as one unit.
TIDY_UNITS = $(SOURCE_FOLDERS) test/unit $(basename $(wildcard test/fuzz/*.cpp))
SERVER_FOLDERS = $(filter-out worker/source worker/binlog worker/schema,$(SOURCE_FOLDERS))

.PHONY: lint lint-text lint-tidy lint-newest format

lint:
	@scripts/install-packages.sh lint
	@scripts/install-tools.sh ruff pg18
	@$(MAKE) $(SUBMAKE_FLAGS) --keep-going WERROR=1 lint-text all lint-tidy lint-newest

lint-text:
	@clang-format --dry-run --Werror $(CXX_FILES)
	$(TEST_PYTHON) scripts/check_includes.py
	shellcheck $(SHELL_FILES)
	$(if $(RUFF),$(RUFF) check --quiet . && $(RUFF) format --quiet --diff .,@echo "SKIP: ruff is not installed")

lint-tidy: $(TIDY_UNITS:%=build/units/%.tidy)
lint-newest: $(SERVER_FOLDERS:%=build/units/%.newest)

build/units/%.tidy: build/units/%.cpp $(CXX_FILES) .clang-tidy
	@echo clang-tidy $*
	@clang-tidy --quiet $< -- -std=c++20 -fno-caret-diagnostics $(CPPFLAGS) -UNDEBUG
	@touch $@

# As a release is built, with the assertions off.
build/units/%.newest: build/units/%.cpp $(CXX_FILES) | build/units/xlocale.h
	@echo "$* for PostgreSQL 18"
	@$(CXX) $(PG_CXXFLAGS) -fsyntax-only -I. -Ibuild/units -isystem $(NEWEST_HEADERS) -D_GNU_SOURCE -DNDEBUG \
		-DMYSQL_CDC_VERSION='"$(EXTVERSION)"' -Wno-subobject-linkage $<
	@touch $@

# conda-forge's PostgreSQL asks for a header that glibc has dropped.
build/units/xlocale.h:
	@mkdir -p $(@D) && echo '#include <locale.h>' >$@

format:
	@clang-format -i $(CXX_FILES)
	$(if $(RUFF),$(RUFF) check --quiet --fix-only . && $(RUFF) format --quiet .)
