$(eval $(call unit_test,matcher,tests/engine/matcher_test.c))
$(eval $(call unit_test,protocol,tests/engine/protocol_test.c tests/engine/world.c))
$(eval $(call unit_test,traffic,tests/engine/traffic_test.c tests/engine/world.c tests/engine/rebuilt.c,$$(ANALYZE_LIBRARIES)))
$(BUILD)/tests/unit/traffic: $(BUILD)/objects/sanitized/analyze.a
$(eval $(call unit_test,shm,tests/engine/shm_test.c))
$(eval $(call unit_test,streaming,tests/engine/streaming_test.c))
