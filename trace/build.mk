# What every back end links. It needs only libc.
TRACER_SOURCES := $(wildcard trace/*.c)
# The part that `matchpoint` and the recorder share with it.
TRACE_SHARED_SOURCES := $(filter-out trace/tracer.c trace/sites.c,$(TRACER_SOURCES))

RECORDING_PRODUCTS := $(addprefix $(BUILD)/lib/matchpoint/,provider.so recorder daemon-shim.so)
PRODUCTS += $(RECORDING_PRODUCTS)

$(BUILD)/lib/matchpoint/provider.so: $(call objects,plain,$(wildcard trace/provider/*.c))
	$(call link,-shared -z nodelete -z defs -llttng-ust -llttng-ust-common -llttng-ust-tracepoint -lunwind)

$(BUILD)/lib/matchpoint/recorder: $(call objects,plain,$(wildcard trace/recorder/*.c) $(TRACE_SHARED_SOURCES))
	$(call link,-llttng-ctl -pthread)

$(BUILD)/lib/matchpoint/daemon-shim.so: $(call objects,plain,trace/shim/daemon.c)
	$(call link,-shared)
