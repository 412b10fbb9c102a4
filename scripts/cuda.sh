# shellcheck shell=bash
# CUPTI's headers and library, for a machine without CUDA's toolkit. They are unpacked in
# $LATEATTACH_CUDA, not installed. Debian has them only in non-free, and older.

# Without them, the build leaves CUDA out, and its tests are skipped and say so.
fetch_cuda() {
	local root
	for root in "$LATEATTACH_CUDA" "${CUDA_HOME:-/usr/local/cuda}" /opt/cuda; do
		compgen -G "$root/include/cupti.h" >/dev/null && return
		compgen -G "$root/*/*/include/cupti.h" >/dev/null && return
	done
	fetch_from_conda_forge CUPTI "$LATEATTACH_CUDA" cuda-version=13.2 cuda-cupti-dev \
		cuda-cudart-dev cuda-crt-dev_linux-64 cuda-driver-dev || true
}
