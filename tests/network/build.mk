$(eval $(call unit_test,ofi_rail,tests/network/ofi_test.c tests/network/party.c))
$(eval $(call unit_test,rail_wrappers,$(addprefix tests/network/,wrappers_test.c cable.c party.c)))
$(eval $(call unit_test,frame_fuzz,tests/network/frame_fuzz_test.c tests/network/cable.c))
$(eval $(call unit_test,rail_list,tests/network/list_test.c interpose/runtime/network.c))
$(eval $(call unit_test,placements,tests/network/placements_test.c interpose/runtime/hosts.c))

TEST_TOOLS += $(BUILD)/tests/fast_clock.so
$(BUILD)/tests/fast_clock.so: $(call objects,plain,tests/network/fast_clock.c)
	$(call link,-shared)
$(BUILD)/tidy/tests/network/transfers.ok: TIDY_FLAGS = $(MPI_CFLAGS/mpich)
