# shellcheck shell=bash
# ROCr and HIP 6 to test on, beside Debian's 5. They are unpacked in $LATEATTACH_ROCM, not installed.

# Without them, their tests are skipped and say so.
fetch_rocm() {
	[[ -f $LATEATTACH_ROCM/lib/libamdhip64.so.6 ]] && return
	if ! has_program micromamba >/dev/null; then
		say "going on without ROCm 6, which comes from conda-forge; put micromamba on PATH"
		return
	fi
	say "fetching ROCm 6 from conda-forge"
	quietly micromamba create -y -p "$LATEATTACH_ROCM" -c conda-forge hip-runtime-amd=6.3.3 ||
		say "going on without ROCm 6"
}
