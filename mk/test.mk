# `make test` runs the unit tests, and then those that need servers. It leaves out the slow ones, and repeats only the
# cases on further servers. `make test-full` runs all there is.
#
#   SERVERS=mariadb,mysql96   the kinds of MySQL server
#   PYTEST_ARGS='-k copy'     paths and options for pytest

SERVERS ?= mariadb,mysql84
PYTEST_ARGS ?=
PYTEST = $(TEST_PYTHON) -m pytest -c test/pytest.ini --rootdir=test -q
# One more than the cores, since a test often waits for its servers.
TEST_JOBS ?= $(shell expr $(JOBS) + 1)
SELECTION ?= --quick -m 'not slow'
THREAD_TESTS = $(addprefix test/,e2e/source/test_connection.py e2e/source/test_login.py e2e/replay/test_stream.py \
	e2e/sync/test_first_copy.py e2e/sync/test_keyless.py faults/test_hanging_link.py)
REPORTS = build/reports/unit.xml build/reports/servers.xml

.PHONY: test test-full test-tools test-servers

test-tools:
	@scripts/install-packages.sh test
	@scripts/install-tools.sh $(subst $(comma), ,$(SERVERS)) promtool

test: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all build/unit_tests
	@rm -f $(REPORTS)
	-build/unit_tests --gtest_brief=1 --gtest_output=xml:build/reports/unit.xml
	-$(PYTEST) -n $(TEST_JOBS) --servers=$(SERVERS) --junitxml=build/reports/servers.xml $(SELECTION) $(PYTEST_ARGS)
	@$(TEST_PYTHON) scripts/summarize_tests.py $(REPORTS)

test-full:
	@scripts/install-packages.sh full
	@scripts/install-release.sh
	$(MAKE) lint ASSERT=1
	$(MAKE) test ASSERT=1 WERROR=1 SERVERS=mariadb,mariadb118,mysql84 SELECTION=
	$(MAKE) test-matrix ASSERT=1 MATRIX='servers pg18cassert+asan' PYTEST_ARGS=test/cases
	$(MAKE) test-matrix ASSERT=1 MATRIX=pg18cassert+tsan PYTEST_ARGS='$(THREAD_TESTS)'
	$(MAKE) test-random ASSERT=1
	$(MAKE) fuzz

test-servers: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all
	$(PYTEST) -n $(TEST_JOBS) --servers=$(SERVERS) $(PYTEST_ARGS)

# `make test-faults FAULTS=500 SEED=7` causes that many faults on each of SERVERS.
FAULTS ?= 100
SEED ?= 1

.PHONY: test-faults test-random test-matrix

test-faults: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all
	$(PYTEST) -rP --show-capture=stdout --servers=$(SERVERS) --faults=$(FAULTS) --fault-seed=$(SEED) test/faults

# `make test-random SEEDS=100:300` plays the random scripts of these seeds on each of SERVERS.
SEEDS ?= 0:200

test-random: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all
	$(PYTEST) -n $(TEST_JOBS) --servers=$(SERVERS) --script-seeds=$(SEEDS) --shrink-attempts=200 test/scripted

# `make test-matrix MATRIX='servers pg18'` runs some parts only. scripts/test-matrix.sh describes them.
MATRIX ?= servers pg16 pg17 pg18+libmysqlclient pg18cassert+asan pg18cassert+tsan

test-matrix: test-tools
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@scripts/test-matrix.sh $(MATRIX)
