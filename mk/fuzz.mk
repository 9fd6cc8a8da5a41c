# `make fuzz` runs each libFuzzer target in test/fuzz under ASan and UBSan. `make fuzz-NAME` runs one.
#
#   FUZZ_SECONDS=60   how long each runs
#   FUZZ_SEED=7       other mutations
#
# A target NAME.cpp starts from the files in test/fuzz/corpus/NAME/ and uses the words in NAME.dict, where they exist.
# What it finds is kept in build/fuzz/.

FUZZ_SECONDS ?= 60
FUZZ_SEED ?= 1
FUZZ_CXX ?= clang++
FUZZ_FLAGS = -std=c++20 -O1 -gline-tables-only -gdwarf-4 -I. -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_NAMES = $(basename $(notdir $(wildcard test/fuzz/*.cpp)))
FUZZ_OBJS = $(PURE_SOURCES:%.cpp=build/fuzz/%.o)
FUZZ_SEEDS_events_fuzz = test/unit/binlogs

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)

fuzz:
	@scripts/install-packages.sh fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) $(FUZZ_NAMES:%=fuzz-%)

build/fuzz/%.o: %.cpp
	@mkdir -p $(@D)
	$(FUZZ_CXX) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZ_NAMES:%=build/fuzz/%): build/fuzz/%: build/fuzz/test/fuzz/%.o $(FUZZ_OBJS)
	$(FUZZ_CXX) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(PURE_LIBS)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: build/fuzz/%
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -seed=$(FUZZ_SEED) -timeout=30 -max_len=16384 -artifact_prefix=$<- \
		$(addprefix -dict=,$(wildcard test/fuzz/$*.dict)) $<.corpus $(wildcard test/fuzz/corpus/$*) $(FUZZ_SEEDS_$*) \
		2>$<.log || { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

-include $(FUZZ_OBJS:.o=.d) $(FUZZ_NAMES:%=build/fuzz/test/fuzz/%.d)
