# What the other files in this folder share.

# Debian's Python, since its packages hold the drivers. PGXS has its own idea of PYTHON.
TEST_PYTHON ?= /usr/bin/python3
MYSQL_CDC_TOOLS ?= $(or $(TMPDIR),/var/tmp)/mysql_cdc-tools
JOBS ?= $(shell nproc)
export JOBS MYSQL_CDC_TOOLS MYSQL_CONFIG PG_CONFIG TEST_PYTHON

# A goal that installs packages builds in a second make, which then finds PGXS and the client library.
SUBMAKE_FLAGS = --no-print-directory --jobs=$(JOBS)

comma := ,
