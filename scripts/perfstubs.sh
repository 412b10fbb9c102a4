# shellcheck shell=bash
# The real PerfStubs to test on, which comes inside ADIOS2. It is unpacked in $LATEATTACH_PERFSTUBS.

# Without it, its tests are skipped and say so.
fetch_perfstubs() {
	[[ -f $LATEATTACH_PERFSTUBS/lib/libadios2_perfstubs.so ]] && return
	fetch_from_conda_forge PerfStubs "$LATEATTACH_PERFSTUBS" --no-deps libadios2=2.12.1 || true
}
