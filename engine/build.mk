# Archives, so that a program takes only the parts that it uses.
ENGINE_SOURCES := $(shell find engine -name '*.c')

$(BUILD)/objects/%/engine.a: $(addprefix $(BUILD)/objects/%/,$(ENGINE_SOURCES:.c=.o))
	@rm -f $@
	@$(AR) qcs $@ $^
