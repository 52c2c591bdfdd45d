FLAGS/tests/repeat = $(FLAGS/tests/cases)
