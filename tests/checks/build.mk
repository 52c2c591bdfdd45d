FLAGS/tests/checks = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I mpich))

TEST_TOOLS += $(BUILD)/tests/generate
$(BUILD)/tests/generate: $(call objects,plain,tests/checks/generate.c)
	$(call link)
