HALO_SOURCES := tests/analyze/halo.c tests/engine/world.c

TEST_TOOLS += $(BUILD)/tests/simulate
$(BUILD)/tests/simulate: $(call objects,plain,tests/analyze/simulate.c $(HALO_SOURCES) analyze/read/event.c \
		$(filter-out %/main.c,$(wildcard trace/recorder/*.c)) $(TRACE_SHARED_SOURCES)) \
		$(BUILD)/objects/plain/engine.a | $(RECORDING_PRODUCTS)
	$(call link,-llttng-ctl -pthread)

$(eval $(call unit_test,analysis,tests/analyze/analysis_test.c tests/analyze/script.c $(HALO_SOURCES),$$(ANALYZE_LIBRARIES)))
$(eval $(call unit_test,event_fuzz,tests/analyze/fuzz_test.c tests/analyze/script.c $(HALO_SOURCES),$$(ANALYZE_LIBRARIES)))
$(BUILD)/tests/unit/analysis $(BUILD)/tests/unit/event_fuzz: $(BUILD)/objects/sanitized/analyze.a
$(BUILD)/tidy/tests/analyze/slow.ok: TIDY_FLAGS = $(MPI_CFLAGS/mpich)
