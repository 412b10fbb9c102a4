# shellcheck shell=bash
# A PoCL and a loader to test on that are newer than Debian's: with these, the loader owns the
# dispatch table. They are unpacked in the given directory, and not installed.

fetch_opencl() {
	[[ -f $1/etc/OpenCL/vendors/pocl.icd ]] && return
	fetch_from_conda_forge "PoCL 7" "$1" pocl-cpu=7.1 ocl-icd=2.3.4
}
