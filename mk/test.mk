# `make test` runs the unit tests, and then those that need servers, each on one of them. It leaves out the slow ones.
# `make test-full` does what CI does, and then the rest.
#
#   SERVERS=mariadb,mysql96   the kinds of MySQL server
#   PYTEST_ARGS='-k copy'     paths and options for pytest

SERVERS ?= mariadb,mysql84
PYTEST_ARGS ?=
PYTEST = $(TEST_PYTHON) -m pytest -c test/pytest.ini --rootdir=test -q
# One more than the cores, since a test often waits for its servers.
TEST_JOBS ?= $(shell expr $(JOBS) + 1)
PART ?= quick
STORE_TESTS = test/cases test/e2e/store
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
	-$(PYTEST) -n $(TEST_JOBS) --servers=$(SERVERS) --junitxml=build/reports/servers.xml --part=$(PART) $(PYTEST_ARGS)
	@$(TEST_PYTHON) scripts/summarize_tests.py $(REPORTS)

# Each step runs even if one before it has failed. The build is that of .ci/run.
FULL_STEPS = full-ci full-rest full-servers full-asan full-tsan full-random full-fuzz
FULL_BUILD = OPT='-O0 -g0' ASSERT=1 WERROR=1

.PHONY: $(FULL_STEPS)

test-full:
	@$(MAKE) --no-print-directory --keep-going --jobs=1 $(FULL_STEPS)

full-ci:
	MAKEFLAGS= .ci/run

full-rest:
	@scripts/install-packages.sh full
	@scripts/install-release.sh
	$(MAKE) test $(FULL_BUILD) PART=rest

full-servers:
	$(MAKE) test-matrix $(FULL_BUILD) MATRIX=servers PYTEST_ARGS='test/cases -k hard'

full-asan:
	$(MAKE) test-matrix $(FULL_BUILD) MATRIX=pg18cassert+asan PYTEST_ARGS='$(STORE_TESTS) -k "not soft"'

full-tsan:
	$(MAKE) test-matrix $(FULL_BUILD) MATRIX=pg18cassert+tsan PYTEST_ARGS='$(THREAD_TESTS)'

full-random:
	$(MAKE) test-random $(FULL_BUILD) SEEDS=3:23

full-fuzz:
	$(MAKE) fuzz FUZZ_SECONDS=20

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
