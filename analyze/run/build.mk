COMMAND_OBJECTS += $(call objects,plain,$(TRACE_SHARED_SOURCES))
