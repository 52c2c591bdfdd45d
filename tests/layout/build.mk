$(eval $(call unit_test,layout,tests/layout/layout_test.c))
$(eval $(call unit_test,reduce,tests/layout/reduce_test.c))
