HALO_SOURCES := tests/unit/analyze/halo.c tests/unit/engine/world.c
$(eval $(call unit_test,vector_clock,tests/unit/analyze/vector_clock_test.c analyze/passes/vector_clock.c))
$(eval $(call unit_test,bytes,tests/unit/analyze/bytes_test.c,$$(ANALYZE_LIBRARIES)))
$(BUILD)/tests/unit/bytes: $(BUILD)/objects/sanitized/analyze.a
$(eval $(call unit_test,span_map,tests/unit/analyze/span_map_test.c $(addprefix analyze/passes/bytes/,span_map.c shadow.c intervals.c) analyze/base/map.c))
$(eval $(call unit_test,analysis,tests/unit/analyze/analysis_test.c tests/unit/analyze/script.c $(HALO_SOURCES),$$(ANALYZE_LIBRARIES)))
$(eval $(call unit_test,event_fuzz,tests/unit/analyze/fuzz_test.c tests/unit/analyze/script.c $(HALO_SOURCES),$$(ANALYZE_LIBRARIES)))
$(BUILD)/tests/unit/analysis $(BUILD)/tests/unit/event_fuzz: $(BUILD)/objects/sanitized/analyze.a
$(eval $(call unit_test,names,tests/unit/analyze/names_test.c analyze/model/source/names.c analyze/model/source/owners.c analyze/base/text.c))
$(eval $(call unit_test,history,tests/unit/analyze/history_test.c,$$(ANALYZE_LIBRARIES)))
$(BUILD)/tests/unit/history: $(BUILD)/objects/sanitized/analyze.a
