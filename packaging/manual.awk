# Writes a manual page. Standard input is `matchpoint --help`, a line "%%", and the page's own --help.
# Later files are roff, and are copied.
function escape(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	while (match(text, /`[^`]*`/))
		text = substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART + 1, RLENGTH - 2) "\\fR" substr(text, RSTART + RLENGTH)
	return "\\&" text
}

function end_example() {
	if (in_example)
		print ".EE\n.RE\n.PP"
	in_example = 0
}

function begin_section(name) {
	end_example()
	if (section != name)
		print ".SH " name
	section = name
}

FILENAME != "-" { end_example(); print; next }

!in_page {
	if (FNR == 2 && page == "matchpoint")
		summary = $0
	if (page == "matchpoint-" $1)
		summary = substr($0, index($0, $2 " " $3))
	in_commands = $0 == "Commands:" || (in_commands && NF)
	if (in_commands && NF > 1 && page != "matchpoint-" $1)
		others = others ",\n.BR matchpoint\\-" $1 " (1)"
	in_page = $0 == "%%"
	next
}

sub(/^Usage: /, "") {
	sub(/\.$/, "", summary)
	print ".TH " toupper(page) " 1 \"\" \"matchpoint " version "\" \"User Commands\"\n.nr HY 0\n.ad l"
	print ".SH NAME\n" page " \\- " tolower(substr(summary, 1, 1)) substr(summary, 2)
	print ".SH SYNOPSIS\n" escape($0)
	begin_section("DESCRIPTION")
	next
}

/^[A-Z][a-z ]*:$/ { begin_section(toupper(substr($0, 1, length - 1))); next }

!NF { end_example(); next }

/^ +-/ { begin_section("OPTIONS") }

section != "DESCRIPTION" && sub(/^ +/, "") {
	gap = index($0, "  ")
	meaning = substr($0, gap)
	if (gap && sub(/^ +/, "", meaning))
		print ".TP\n\\fB" escape(substr($0, 1, gap - 1)) "\\fR\n" escape(meaning)
	else
		print (section == "OPTIONS" ? "" : ".PP\n") escape($0)
	next
}

sub(/^ +/, "") && !in_example++ { print ".PP\n.RS\n.EX" }

section != "DESCRIPTION" { begin_section("NOTES") }

{ print escape($0) }

END {
	begin_section("SEE ALSO")
	print (page == "matchpoint" ? ".BR babeltrace2 (1)" : ".BR matchpoint (1)") others
	print ".PP\nThe full manual is in share/doc/matchpoint, under the folder that matchpoint is installed in."
}
