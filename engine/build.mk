# Archives, so that a program takes only the parts that it uses.
ENGINE_SOURCES := $(shell find engine -name '*.c') $(BASE_SOURCES)

$(BUILD)/objects/%/engine.a: $(addprefix $(BUILD)/objects/%/,$(ENGINE_SOURCES:.c=.o))
	@rm -f $@
	@$(AR) qcs $@ $^

# Loops marked `omp simd` are vectorised without OpenMP's run time. Fused arithmetic would round differently from
# one processor to another.
FLAGS/engine/memory/layout := -fopenmp-simd -ffp-contract=off -fno-strict-aliasing

# One wide load of two fields that were just stored apart stalls until both stores are done.
FLAGS/engine/proto := -fno-tree-slp-vectorize
