# `make bench` measures the worker beside a MySQL 8.4 replica, and writes build/bench/. See docs/performance.md.
#
#   BENCH_ARGS='--scale 0.1 oltp copy'   some of the parts, or smaller ones; --help lists them

BENCH_ARGS ?=

.PHONY: bench

bench:
	@scripts/install-packages.sh test bench
	@scripts/install-tools.sh mysql84
	@$(MAKE) $(SUBMAKE_FLAGS) all
	cd test && $(TEST_PYTHON) -m bench $(BENCH_ARGS)
