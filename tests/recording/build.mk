FLAGS/tests/recording = $(FLAGS/tests/cases)

$(eval $(call unit_test,budget_test,tests/recording/budget_test.c trace/recorder/budget.c trace/system.c))
$(eval $(call unit_test,watch_test,tests/recording/watch_test.c analyze/run/watch.c))
