FLAGS/tests/views = $(FLAGS/tests/cases)

TEST_TOOLS += $(BUILD)/tests/crowd
$(BUILD)/tests/crowd: $(call objects,sanitized,tests/views/crowd.c) $(BUILD)/objects/sanitized/analyze.a
	$(call link,$(SANITIZE) $(ANALYZE_LIBRARIES))
