ANALYZE_SOURCES := $(filter-out analyze/export/%,$(ANALYZE_SOURCES))
COMMAND_OBJECTS += $(call objects,plain,$(wildcard analyze/export/*.c))
COMMAND_LIBRARIES += $(shell pkg-config --libs otf2)
