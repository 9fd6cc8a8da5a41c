# `make test-unit`: GoogleTest and RapidCheck over the code that needs no server.

UNIT_SOURCES := $(sort $(wildcard test/unit/*.cpp))
UNIT_OBJS = $(UNIT_SOURCES:.cpp=.o)

# RC_PARAMS=seed=7 tries other values.
export RC_PARAMS ?= seed=1

# Optimizing the test macros takes far longer than running them.
$(UNIT_OBJS): private override OPT += -O0

build/unit_tests: $(UNIT_OBJS) $(PURE_SOURCES:.cpp=.o) | build
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ -lrapidcheck -lgmock -lgtest_main -lgtest $(PURE_LIBS)

.PHONY: test-unit
test-unit: build/unit_tests
	build/unit_tests --gtest_brief=1

-include $(UNIT_OBJS:.o=.d)
