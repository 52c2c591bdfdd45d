# shellcheck shell=bash
# Bash completion for matchpoint. Commands, options and their values are read from its --help.

_matchpoint_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

_matchpoint() {
	local program=${1/#\~\//$HOME/} word=${2#=} previous=$3 help value place
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_matchpoint_offer -W "--help --version $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
		return
	fi
	help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null) || return

	for ((place = 2; place < COMP_CWORD; place++)); do
		[ "${COMP_WORDS[place]}" = -- ] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((place + 1))
		elif ((place + 1 == COMP_CWORD)); then
			_matchpoint_offer -c
		else
			_matchpoint_offer -f
		fi
		return
	done

	# Bash splits --option=value into three words.
	[ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ $previous =~ ^-[-a-z]+$ ]]; then
		value=$(sed -nE "s/^ +(-., )?$previous(, --[-a-z]+)? ([^ ]+)  .*/\\3/p" <<<"$help")
	fi
	case ${value:-}:$word in
	DIR:*) _matchpoint_offer -d ;;
	FILE:* | PATH:*) _matchpoint_offer -f ;;
	:-*) _matchpoint_offer -W "$(sed -nE 's/^ +(-., )?(--[-a-z]+).*/\2/p' <<<"$help")" ;;
	:*)
		case ${help%%$'\n'*} in
		*COMMAND*) _matchpoint_offer -c ;;
		*DIR) _matchpoint_offer -d ;;
		*) _matchpoint_offer -f ;;
		esac
		;;
	*) [[ $value != *'|'* ]] || _matchpoint_offer -W "${value//|/ }" ;;
	esac
}

complete -o filenames -F _matchpoint matchpoint
