#compdef lateattach lateattachd
# Commands, options and operands are read from --help.

# What to offer for each placeholder by which --help names a value.
local -A offer=(
	PID _pids
	PART,... '_sequence compadd - namespaces threads tls keys memory runtimes gpu tools'
	GROUP,... '_sequence compadd - namespace library tls thread process'
	ROUTE '(uprobe_multi uprobe breakpoint snapshots)'
	SAMPLER '(perf ptrace wrappers entries instrumentation uprobes)'
	FORMAT '(text json jsonl)'
	TOOL '{compadd calls events functions gpu heap io locks; [[ $PREFIX == *[/.]* ]] && _files -g "*.so"}'
	FILE _files
	PATH _files
	LIB.so '_files -g "*.so(|.*)"'
	DIRECTORY '_files -/'
)
local -a command=(${(Q)~words[1]}) help specs match mbegin mend
local line text value MATCH MBEGIN MEND

if [[ $service == lateattach ]]; then
	if ((CURRENT == 2)); then
		for line in ${(f)"$($command --help 2>/dev/null)"}; do
			[[ $line =~ '^  ([a-z]+) +([A-Z].*)' ]] && specs+=("$match[1]:$match[2]")
		done
		[[ $PREFIX == -* ]] && specs=('--help:List the commands' '--version:Give the version')
		_describe command specs
		return
	fi
	command+=($words[2])
	shift words
	((CURRENT--))
fi

# What follows -- is a command of the user's.
local -i dashes=$words[(i)--]
if ((dashes < CURRENT)); then
	shift dashes words
	((CURRENT -= dashes))
	_normal
	return
fi

help=(${(f)"$($command --help 2>/dev/null)"})
[[ $help == *perfetto* ]] && offer[FORMAT]="${offer[FORMAT]%?} ctf perfetto)"
[[ $help == *speedscope* ]] && offer[FORMAT]="${offer[FORMAT]%?} pprof folded speedscope html)"
for line in $help; do
	[[ $line =~ '^ +((-[a-zA-Z]), )?(--[a-z-]+)( ([A-Z][^ ]*))? *(.*)' ]] || continue
	text="[${match[6]//(#m)[][:]/\\$MATCH}]"
	value=${match[5]:+:$match[5]:${offer[$match[5]]:- }}
	specs+=("*$match[3]${value:+=}$text$value")
	[[ -n $match[2] ]] && specs+=("*$match[2]${value:++}$text$value")
done

local -a operands=(${=${${${help[1]//[][]/}%% OPTION*}%% -*}})
for value in $operands[$#command+2,-1]; do
	[[ $value == PID ]] && ((words[(I)(-p*|--pid*)])) && continue
	specs+=("${${(M)value%...}:+*}:$value:${offer[${value%...}]:- }")
done
_arguments -s $specs
