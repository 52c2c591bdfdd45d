FLAGS/bench = $(FLAGS/tests/cases)

.PHONY: bench
bench: all
	@tests/support/loopback bench/run
