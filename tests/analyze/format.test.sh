#!/bin/bash
# The trace format is a promise.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"

test_the_manual_lists_every_event_with_its_fields() {
	local fields=() type
	for type in U8 U16 U32 U64 I32 I64 HEX TEXT LIST; do
		fields+=("-DMP_$type(name)=name,")
	done
	cc -E -P -x c -I"$ROOT" "${fields[@]}" '-DMP_ENUM(values,name)=name,' '-DMP_EVENT(name,fields)=name:fields;' \
		"$ROOT/trace/events/all.def" | tr -d ' \n' | sed 's/,\?;/\n/g' | sort >defined
	# shellcheck disable=SC2016
	sed -n '/^## Processes/,$s/^| `\([a-z_]*\)` |\([^|]*\)|.*/\1:\2/p' "$ROOT/docs/events.md" | tr -d ' ' | sort >documented
	expect_text defined '^send_granted:op$'
	diff defined documented || fail "docs/events.md (>) differs from trace/events (<)"
}

run_tests
