# shellcheck shell=bash
# ROCr and HIP 6 to test on, beside Debian's 5, and a real ROCTx to go with them. They are unpacked
# in $LATEATTACH_ROCM, and not installed.

fetch_hip() {
	[[ -f $LATEATTACH_ROCM/lib/libamdhip64.so.6 ]] && return
	fetch_from_conda_forge "ROCm 6" "$LATEATTACH_ROCM" hip-runtime-amd=6.3.3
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
	fetch_hip || return 0
	fetch_roctx || say "no ROCTx to test with"
}
