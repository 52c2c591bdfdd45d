$(eval $(call unit_test,ofi_rail,tests/network/ofi_test.c tests/network/party.c))
