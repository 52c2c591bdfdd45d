$(eval $(call unit_test,collective,$(addprefix tests/collective/,collective_test.c job.c trial.c)))
