# shellcheck shell=bash
# The real PerfStubs to test on, which comes inside ADIOS2. It is unpacked in $LATEATTACH_PERFSTUBS.

# Without it, its tests are skipped and say so.
fetch_perfstubs() {
	[[ -f $LATEATTACH_PERFSTUBS/lib/libadios2_perfstubs.so ]] && return
	if ! has_program micromamba >/dev/null; then
		say "going on without PerfStubs, which comes from conda-forge; put micromamba on PATH"
		return
	fi
	say "fetching PerfStubs from conda-forge"
	quietly micromamba create -y -p "$LATEATTACH_PERFSTUBS" -c conda-forge --no-deps \
		libadios2=2.12.1 || say "going on without PerfStubs"
}
