FLAGS/tests/checks = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I mpich))

TEST_TOOLS += $(BUILD)/tests/generate
$(BUILD)/tests/generate: $(call objects,plain,tests/checks/generate.c)
	$(call link)

$(eval $(call unit_test,past,tests/checks/past_test.c analyze/order/past.c))
$(eval $(call unit_test,bytes,tests/checks/bytes_test.c,$$(ANALYZE_LIBRARIES)))
$(BUILD)/tests/unit/bytes: $(BUILD)/objects/sanitized/analyze.a
