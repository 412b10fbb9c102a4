# shellcheck shell=bash
# Completion for lateattach and lateattachd. Commands, options and operands are read from --help.

_lateattach_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_lateattach_offer_files() {
	compopt -o filenames 2>/dev/null
	_lateattach_offer "$@"
}

# The first argument is the placeholder by which --help names the value.
_lateattach_value() {
	local word=$2 choices='' pids
	case $1 in
	PID) pids=(/proc/[0-9]*) choices=${pids[*]##*/} ;;
	PART,...) choices='namespaces threads tls keys memory runtimes gpu tools' ;;
	GROUP,...) choices='namespace library tls thread process' ;;
	ROUTE) choices='uprobe_multi uprobe breakpoint snapshots' ;;
	SAMPLER) choices='perf ptrace wrappers entries instrumentation uprobes' ;;
	FORMAT)
		choices='text json jsonl'
		[[ $help != *perfetto* ]] || choices+=' ctf perfetto'
		[[ $help != *speedscope* ]] || choices+=' pprof folded speedscope html'
		;;
	TOOL)
		choices='calls events functions gpu heap io locks'
		[[ $word != *[/.]* ]] || _lateattach_offer_files -f -- "$word"
		;;
	FILE | FILE... | PATH | LIB.so) _lateattach_offer_files -f -- "$word" ;;
	DIRECTORY) _lateattach_offer_files -d -- "$word" ;;
	esac
	_lateattach_offer -P "${word%"${word##*,}"}" -W "$choices" -- "${word##*,}"
}

_lateattach() {
	local command=("${1/#\~\//$HOME/}") word=$2 help line
	COMPREPLY=()
	if [[ $1 != *lateattachd ]]; then
		if ((COMP_CWORD == 1)); then
			help=$("${command[@]}" --help 2>/dev/null |
				sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p')
			[[ $word != -* ]] || help='--help --version'
			_lateattach_offer -W "$help" -- "$word"
			return
		fi
		command+=("${COMP_WORDS[1]}")
	fi
	help=$("${command[@]}" --help 2>/dev/null) || return

	# What follows -- is a command of the user's.
	for line in "${COMP_WORDS[@]:2:COMP_CWORD > 1 ? COMP_CWORD - 2 : 0}"; do
		[[ $line == -- ]] || continue
		[[ $3 != -- ]] || _lateattach_offer -c -- "$word"
		[[ $3 == -- && $word != */* ]] || _lateattach_offer_files -f -- "$word"
		return
	done

	local -A value_of
	local options='' operands=() option='^ +((-[a-zA-Z]), )?(--[a-z-]+)( ([A-Z][^ ]*))?'
	while IFS= read -r line; do
		[[ $line =~ $option ]] || continue
		options+=" ${BASH_REMATCH[3]}"
		value_of[${BASH_REMATCH[3]}]=${BASH_REMATCH[5]}
		value_of[${BASH_REMATCH[2]:--}]=${BASH_REMATCH[5]}
	done <<<"$help"
	line=${help%%$'\n'*}
	line=${line//[][]/}
	line=${line%% OPTION*}
	read -r -a operands <<<"${line%% -*}"
	operands=("${operands[@]:${#command[@]}+1}")

	# Bash splits --tool=events:only=tls at each = and :.
	local i expected='' joined=''
	for ((i = ${#command[@]}; i < COMP_CWORD; i++)); do
		line=${COMP_WORDS[i]}
		if [[ $line == [=:] ]]; then
			joined=yes
		elif [[ $expected$joined ]]; then
			[[ $expected != PID ]] || operands=("${operands[@]:1}")
			expected='' joined=''
		elif [[ $line == -?* ]]; then
			expected=${value_of[$line]:-}
		elif [[ ${operands[0]:-} != *... ]]; then
			operands=("${operands[@]:1}")
		fi
	done
	if [[ $expected$joined ]]; then
		_lateattach_value "$expected" "${word#=}"
	elif [[ $word == -* || ${#operands[@]} == 0 ]]; then
		_lateattach_offer -W "$options" -- "$word"
	else
		_lateattach_value "${operands[0]}" "$word"
	fi
}

complete -F _lateattach lateattach lateattachd
