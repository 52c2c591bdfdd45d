# It records an event, as a rank would.
COMMAND_OBJECTS += $(call objects,plain,$(TRACER_SOURCES))
