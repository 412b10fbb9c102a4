#!/bin/sh
# Prints the libraries of a process, by asking lateattachd. It needs socat and jq.
# Usage: libraries.sh SOCKET PID
set -eu

# A message ends with a NUL byte. The daemon answers, and hangs up since we have no more to ask.
jq -cjn --argjson pid "$2" \
	'{method: "io.lateattach.Inspect", parameters: {pid: $pid, only: ["namespaces"]}}, "\u0000"' |
	socat -t 60 - "UNIX-CONNECT:$1" |
	tr -d '\0' |
	jq -rn 'input | if .error then "\(.error): \(.parameters.message)\n" | halt_error(1)
		else .parameters.namespaces[].libraries[].path end'
