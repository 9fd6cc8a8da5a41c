# `make test` runs the unit tests, and then all that needs servers: pg_regress, pgTAP, the cases, test/e2e and test/upgrade.
#
#   SERVERS=mariadb,mysql96   the kinds of MySQL server
#   PYTEST_ARGS='-k copy'     paths and options for pytest

SERVERS ?= mariadb,mysql84
PYTEST_ARGS ?=
PYTEST = $(TEST_PYTHON) -m pytest -c test/pytest.ini --rootdir=test -q
REPORTS = build/reports/unit.xml build/reports/servers.xml

.PHONY: test test-tools test-servers

test-tools:
	@scripts/install-packages.sh test
	@scripts/install-tools.sh $(subst $(comma), ,$(SERVERS)) promtool
	@scripts/install-release.sh

test: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all build/unit_tests
	@rm -f $(REPORTS)
	-build/unit_tests --gtest_brief=1 --gtest_output=xml:build/reports/unit.xml
	-$(PYTEST) -n $(JOBS) --servers=$(SERVERS) --junitxml=build/reports/servers.xml $(PYTEST_ARGS)
	@$(TEST_PYTHON) scripts/summarize_tests.py $(REPORTS)

test-servers: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all
	$(PYTEST) -n $(JOBS) --servers=$(SERVERS) $(PYTEST_ARGS)

# `make test-faults FAULTS=500 SEED=7` causes that many faults on each of SERVERS.
FAULTS ?= 100
SEED ?= 1

.PHONY: test-faults test-matrix

test-faults: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all
	$(PYTEST) -rP --show-capture=stdout --servers=$(SERVERS) --faults=$(FAULTS) --fault-seed=$(SEED) test/faults

# `make test-matrix MATRIX='servers pg18'` runs some parts only. scripts/test-matrix.sh describes them.
MATRIX ?= servers pg16 pg17 pg18 libmysqlclient

test-matrix: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@scripts/test-matrix.sh $(MATRIX)
