# shellcheck shell=bash
# ROCr and HIP 6 to test on, beside Debian's 5, and a real ROCTx to go with them. They are unpacked
# in $LATEATTACH_ROCM, and not installed.

fetch_hip() {
	[[ -f $LATEATTACH_ROCM/lib/libamdhip64.so.6 ]] && return
	if ! has_program micromamba >/dev/null; then
		say "ROCm 6 comes from conda-forge; put micromamba on PATH"
		return 1
	fi
	say "fetching ROCm 6 from conda-forge"
	quietly micromamba create -y -p "$LATEATTACH_ROCM" -c conda-forge hip-runtime-amd=6.3.3
}

fetch_roctx() {
	local work status=0
	[[ -f $LATEATTACH_ROCM/lib/libroctx64.so.4 ]] && return
	say "fetching ROCTx from trixie"
	work=$(mktemp -d)
	download_from_debian trixie "$work" libroctx64-4 &&
		dpkg-deb --extract "$work"/*.deb "$work/files" &&
		cp -a "$work"/files/usr/lib/*/libroctx64.so.* "$LATEATTACH_ROCM/lib" || status=1
	rm -rf "$work"
	return "$status"
}

# Without them, their tests are skipped and say so.
fetch_rocm() {
	{ fetch_hip && fetch_roctx; } || say "going on without all of ROCm 6"
}
