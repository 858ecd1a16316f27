# For `make fuzz`. Only the parsers are compiled for libFuzzer, and take the place of the library's own.
# What a target finds is left in build/fuzz/NAME-crash-*, and `FUZZ_TARGET=NAME build/fuzz/fuzzer FILE` repeats it.

SECONDS = 60
TARGETS = $(notdir $(wildcard tests/fuzz/seeds/*))
PARSERS = core/json_limits core/matrix align/alignment tasks/alignment_file tasks/correction_options \
  pipeline/description pipeline/json_graph pipeline/launch_line remote/wire/job remote/wire/message \
  io/geometry_file io/matrices io/matrix_market io/npy io/record io/samples io/text_list io/variable \
  io/axes io/chunks io/decoders io/ome io/raw io/zarr/metadata io/zarr/reader \
  io/mrc/describe io/mrc/header io/mrc/reader \
  io/vendor/bruker io/vendor/compound_file io/vendor/fields io/vendor/nikon io/vendor/zeiss
CODECS = libdeflate liblz4 libzstd liblzf blosc pugixml
OBJECTS = $(patsubst %,build/fuzz/%.o,$(addprefix src/tomolith/,$(PARSERS)) tests/fuzz/targets tests/fuzz/fuzzer)
COMPILE = clang++-19 -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

.PHONY: all $(TARGETS)
all: $(TARGETS)

$(TARGETS): build/fuzz/fuzzer
	@mkdir -p build/fuzz/corpus/$@
	FUZZ_TARGET=$@ $< -max_total_time=$(SECONDS) -timeout=10 -rss_limit_mb=2048 -malloc_limit_mb=512 -verbosity=0 \
	  -print_final_stats=1 -dict=tests/fuzz/words.dict -artifact_prefix=build/fuzz/$@- build/fuzz/corpus/$@ tests/fuzz/seeds/$@

build/fuzz/fuzzer: $(OBJECTS)
	$(COMPILE) $^ -o $@ -Lbuild/lib -Wl,-rpath,$(CURDIR)/build/lib -ltomolith -lfmt -lzmq \
	  -lbz2 $(shell pkg-config --libs $(CODECS))

build/fuzz/%.o: %.cpp
	@mkdir -p $(@D)
	$(COMPILE) -w -D_GLIBCXX_ASSERTIONS -Isrc -Ibuild/src -Itests $(shell pkg-config --cflags $(CODECS)) \
	  -MMD -MP -c $< -o $@

-include $(OBJECTS:.o=.d)
