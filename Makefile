# Each folder's build.mk adds its own targets and flags to the lists below.
BUILD := build
VERSION := 0.1.0
MAKEFLAGS += --no-builtin-rules --no-print-directory -j$(shell nproc)
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: FORCE
.DEFAULT_GOAL := all

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wformat=2 -Wvla -Wpointer-arith
# `make lint` and CI set this to -Werror; a user's newer compiler should not stop the build.
WERROR ?=
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -DMP_VERSION='"$(VERSION)"'
# GCC would clear and copy a structure of 100 bytes with a `rep` instruction, which takes longer to start than a loop takes
# to finish. That was a tenth of a small allreduce. Other compilers and processors lack these flags.
INLINE_LOOPS := $(foreach function,memset memcpy,-m$(function)-strategy=vector_loop:512:noalign,libcall:-1:noalign)
TUNING := $(shell $(CC) $(INLINE_LOOPS) -fsyntax-only -x c /dev/null 2>/dev/null && echo $(INLINE_LOOPS))
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

PRODUCTS :=
# Run by tests/run.
UNIT_TESTS :=
# Built for the test scripts.
TEST_TOOLS :=

# FLAGS/engine, FLAGS/engine/rails and so on apply to the files in and below those folders.
flags_for = $(if $(filter-out .,$1),$(call flags_for,$(patsubst %/,%,$(dir $1))) $(FLAGS/$1))
# Distributions build with -flto, which does not see the symbols of assembly outside a function.
$(foreach file,$(shell grep -rlE '^\s*__asm__.".pushsection' analyze interpose trace),$(eval FLAGS/$(file) := -fno-lto))
same = $(and $(findstring $1,$2),$(findstring $2,$1))
# $(call objects,FLAVOUR,SOURCES)
objects = $(patsubst %.c,$(BUILD)/objects/$1/%.o,$2)

# $(eval $(call flavour,NAME,FLAGS)) adds a way to compile any source.
# Each object's command is kept beside it, and the object is made again when that command changes.
define flavour
compile/$1 = $$(CC) $$(LANGUAGE) $$(WARNINGS) $$(WERROR) $$(TUNING) -fPIC -fvisibility=hidden $$(CPPFLAGS) $2 $$(call flags_for,$$1)
$(BUILD)/objects/$1/%.o: %.c $$$$(if $$$$(call same,$$$$(file <$$$$@.command),$$$$(call compile/$1,$$$$*.c)),,FORCE)
	@mkdir -p $$(@D)
	@echo "CC   $$< [$1]"
	@$$(call compile/$1,$$<) -MMD -MP -c $$< -o $$@
	@printf %s '$$(subst ','\'',$$(call compile/$1,$$<))' >$$@.command
endef
$(eval $(call flavour,plain,$$(CFLAGS)))
$(eval $(call flavour,sanitized,$$(SANITIZE)))

# Separate libraries before glibc 2.34.
LIBC_PARTS := -pthread -ldl -lrt

# $(call link,FLAGS AND LIBRARIES) is the recipe that links a target's objects.
define link
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $1 $(LIBC_PARTS)
endef

# $(eval $(call unit_test,NAME,SOURCES,LIBRARIES)) builds a test under ASan and UBSan, with the engine.
define unit_test
UNIT_TESTS += $(BUILD)/tests/unit/$1
$(BUILD)/tests/unit/$1: $(call objects,sanitized,$2) $(BUILD)/objects/sanitized/engine.a
	$$(call link,$$(SANITIZE) $3)
endef

ifeq ($(filter deps,$(MAKECMDGOALS)),)

include $(wildcard $(addsuffix /build.mk,trace engine interpose/runtime interpose interpose/mpi interpose/ofi analyze babeltrace-plugins packaging docs tests/* tests/*/*))
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)

.PHONY: all check test test-programs lint format clean
all: $(PRODUCTS)

clean:
	rm -rf $(BUILD)

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)

# One correct job and one hang, on each library.
QUICK_CASES := tag-counter-drifts|nested-types|rank-in-tag
check: all $(UNIT_TESTS)
	@ONLY='$(QUICK_CASES)' tests/run $(UNIT_TESTS) tests/cases/cases.test.sh

test: test-programs
	@tests/run

SOURCE_FOLDERS := $(wildcard interpose engine trace analyze babeltrace-plugins packaging tests docs)
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]')
SCRIPTS = $(shell grep -rlE '^\#!.*(/| )(ba)?sh$$|^\# shellcheck shell=' .ci $(SOURCE_FOLDERS))

lint: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))
	@clang-format --dry-run --Werror $(C_FILES)
	@shellcheck --external-sources $(SCRIPTS)
	@$(MAKE) WERROR=-Werror all
	@tests/lint/dependencies $(addprefix $(BUILD)/objects/,plain standard)

$(BUILD)/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo "TIDY $<"
	@clang-tidy --quiet $< -- $(LANGUAGE) $(call flags_for,$<) $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format:
	@clang-format -i $(C_FILES)

else

# Libraries are looked for when make starts, so the other goals get a new make once the packages are in.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
PACKAGES := $(shell sed 's/\#.*//' packages.txt)
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))

.PHONY: $(MAKECMDGOALS)
deps:
	$(AS_ROOT) apt-get update -qq
	$(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(PACKAGES)
	$(if $(OTHER_GOALS),@$(MAKE) $(OTHER_GOALS))

$(OTHER_GOALS): deps
	@:

endif
