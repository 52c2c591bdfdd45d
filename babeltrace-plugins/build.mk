PLUGIN := $(BUILD)/lib/babeltrace2/plugins/babeltrace-plugin-matchpoint.so
PRODUCTS += $(PLUGIN)
$(PLUGIN): $(call objects,plain,$(wildcard babeltrace-plugins/*.c)) $(BUILD)/objects/plain/analyze.a
	$(call link,-shared -Xlinker --no-undefined $(ANALYZE_LIBRARIES))

PRODUCTS += $(patsubst babeltrace-plugins/man/%,$(BUILD)/share/man/man7/%,$(wildcard babeltrace-plugins/man/*.7))
$(BUILD)/share/man/man7/%: babeltrace-plugins/man/%
	@install -D -m 644 $< $@
