$(eval $(call unit_test,remote,tests/fabric/remote_test.c tests/engine/world.c))
