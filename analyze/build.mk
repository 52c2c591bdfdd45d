# analyze.a holds everything but the subcommands, so that plugins and tests take only the parts that they use.
COMMAND_SOURCES := $(wildcard analyze/command/*.c analyze/run/*.c analyze/doctor/*.c analyze/hunt/*.c analyze/script/*.c)
ANALYZE_SOURCES := $(filter-out $(COMMAND_SOURCES),$(shell find analyze -name '*.c')) trace/system.c
ANALYZE_LIBRARIES := -lbabeltrace2 -ldw -lelf -ljansson -lxxhash -lstdc++ -pthread
# A subfolder's build.mk may add objects and libraries to the command.
COMMAND_OBJECTS := $(call objects,plain,$(COMMAND_SOURCES))
COMMAND_LIBRARIES :=
include $(wildcard analyze/*/build.mk)

$(BUILD)/objects/%/analyze.a: $(addprefix $(BUILD)/objects/%/,$(ANALYZE_SOURCES:.c=.o))
	@rm -f $@
	@$(AR) qcs $@ $^

PRODUCTS += $(BUILD)/bin/matchpoint
$(BUILD)/bin/matchpoint: $(COMMAND_OBJECTS) $(BUILD)/objects/plain/analyze.a
	$(call link,$(ANALYZE_LIBRARIES) $(COMMAND_LIBRARIES))
