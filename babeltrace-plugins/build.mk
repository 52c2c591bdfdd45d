PLUGIN := $(BUILD)/lib/babeltrace2/plugins/babeltrace-plugin-matchpoint.so
PRODUCTS += $(PLUGIN)
$(PLUGIN): $(call objects,plain,$(wildcard babeltrace-plugins/*.c)) $(BUILD)/objects/plain/analyze.a
	$(call link,-shared -Xlinker --no-undefined $(ANALYZE_LIBRARIES))
