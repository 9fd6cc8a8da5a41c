# Builds the extension with PGXS. The targets for tests, lint and the demo are in mk/.
#
#   PG_CONFIG=, MYSQL_CONFIG=   choose the PostgreSQL and the MySQL client library
#   OPT=-O0                     overrides PostgreSQL's optimization level
#   BY_FOLDER=1                 compiles each folder as one unit, which is quicker from scratch
#   ASSERT=1                    turns the assertions on
#   WERROR=1                    makes warnings errors

PG_CONFIG ?= pg_config
MYSQL_CONFIG ?= mysql_config

EXTENSION = mysql_cdc
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)
LAST_RELEASE = 0.1.0
SQL_INSTALL = build/$(EXTENSION)--$(EXTVERSION).sql
SQL_UPDATE = build/$(EXTENSION)--$(LAST_RELEASE)--$(EXTVERSION).sql

MODULE_big = $(EXTENSION)
SOURCES := $(sort $(wildcard extension/*.cpp worker/*.cpp worker/*/*.cpp))
SOURCE_FOLDERS = $(patsubst %/,%,$(sort $(dir $(SOURCES))))
OBJS = $(if $(BY_FOLDER),$(SOURCE_FOLDERS:%=build/units/%.o),$(SOURCES:.cpp=.o))
CXX_FILES := $(shell find extension worker test -name '*.cpp' -o -name '*.h')
# The part that needs neither a server nor a client library.
PURE_SOURCES = $(filter worker/binlog/% worker/schema/%,$(SOURCES))
PURE_LIBS = -lz -lzstd -pthread

DATA = $(wildcard sql/released/*.sql)
DATA_built = $(SQL_INSTALL) $(SQL_UPDATE)

REGRESS = $(sort $(basename $(notdir $(wildcard test/regress/sql/*.sql))))
REGRESS_OPTS = --inputdir=test/regress --outputdir=build/regress
REGRESS_PREP = build/regress

PG_CPPFLAGS = -DMYSQL_CDC_VERSION='"$(EXTVERSION)"' -isystem $(includedir_server) -isystem $(includedir_internal) \
	$(patsubst -I%,-isystem %,$(MYSQL_INCLUDES)) $(if $(ASSERT),-D_GLIBCXX_ASSERTIONS,-DNDEBUG)
PG_CXXFLAGS = -std=c++20 -fPIC -fno-semantic-interposition -pthread -Wall -Wextra $(if $(WERROR),-Werror)
# If <string> comes from a precompiled header, gcc 12 sees overflows in its moves that are not there.
PG_CXXFLAGS += -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread $(if $(BY_FOLDER),-Wno-subobject-linkage)
MYSQL_LIBS = $(shell $(MYSQL_CONFIG) --libs 2>/dev/null)
SHLIB_LINK = $(MYSQL_LIBS) -lboost_url $(PURE_LIBS) -Wl,--version-script=mk/exports.map
# Ahead of PostgreSQL's own folder, where a libmysqlclient.so may lead to the other library.
PG_LDFLAGS = $(filter -L%,$(MYSQL_LIBS))
MYSQL_INCLUDES := $(shell $(MYSQL_CONFIG) --include 2>/dev/null)

EXTRA_CLEAN = build $(OBJS:.o=.d) test/unit/*.o test/unit/*.d

# The JIT has nothing to inline here.
override with_llvm = no
# mk/exports.map says what is visible, in the same way for every version of PostgreSQL.
override CXXFLAGS_SL_MODULE =

PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifneq ($(and $(PGXS),$(MYSQL_INCLUDES)),)
include $(PGXS)
else
# Not an error yet, since `make demo` and `make test` install what is missing.
all install installcheck:
	$(error PGXS (by $(PG_CONFIG)) or $(MYSQL_CONFIG) is missing. On Debian 12, run: scripts/install-packages.sh build)
endif

# PGXS links with the C compiler, which leaves the C++ runtime out.
COMPILER = $(CXX) $(CXXFLAGS)

COMPILE = $(CXX) $(CXXFLAGS) $(OPT) $(CPPFLAGS)

# An object that was compiled without WERROR removes the stamp, so that WERROR=1 compiles everything again.
%.o: %.cpp build/precompiled.h.gch $(if $(WERROR),build/werror.stamp)
	@$(if $(WERROR),,rm -f build/werror.stamp)
	$(COMPILE) -include build/precompiled.h -MMD -MP -c -o $@ $<

build/precompiled.h.gch: mk/precompiled.h build/flags
	cp $< build/
	$(COMPILE) -o $@ build/precompiled.h

# A folder's sources, or one source, as one unit. File-local names must therefore differ within a folder.
# Boost comes first, since it does not compile under PostgreSQL's macros.
build/units/%.cpp: FORCE
	@mkdir -p $(@D)
	@sed -n '/^#include <boost/p' $(wildcard $*.cpp $*/*.cpp) >$@.new
	@printf '#include "%s"\n' $(sort $(wildcard $*.cpp $*/*.cpp)) >>$@.new
	@cmp -s $@.new $@ || cp $@.new $@

.PRECIOUS: build/units/%.cpp

# The file changes only with the flags, warnings aside, and then all is compiled again.
build/flags: FORCE | build
	@$(file >$@.new,$(filter-out -Werror -Wno-%,$(COMPILE)))cmp -s $@.new $@ || cp $@.new $@

.PHONY: FORCE

build/werror.stamp: | build
	touch $@

build build/regress:
	mkdir -p $@

# The empty rule keeps make from looking for a way to build these.
%.d: ;
-include $(OBJS:.o=.d)
include $(sort $(wildcard mk/*.mk))
