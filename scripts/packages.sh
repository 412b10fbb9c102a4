# shellcheck shell=bash
# What each of ./dev's verbs needs, and getting it.

# Debian's and Ubuntu's name, the groups that need it, and a command that succeeds if it is there.
package_table() {
	cat <<'TABLE'
gcc                  build             has_program cc
libc6-dev            build             has_header thread_db.h
cmake                build             has_program cmake
ninja-build          build             has_program ninja
pkg-config           build             has_program pkg-config
libdw-dev            build             pkg-config --exists libdw libelf
zlib1g-dev           build             pkg-config --exists zlib
libbpf-dev           build             pkg-config --exists libbpf
clang                build             has_program clang
libsystemd-dev       build             pkg-config --exists libsystemd
libjson-c-dev        build             pkg-config --exists json-c
libedit-dev          build             pkg-config --exists libedit
opencl-c-headers     build             has_header CL/cl_icd.h
libclang-rt-dev      fuzz              has_libfuzzer
llvm                 fuzz              has_program llvm-symbolizer
libcmocka-dev        test,fuzz         pkg-config --exists cmocka
python3              test,soak,bench,fresh-test has_module json
python3-pytest       test,soak         has_module pytest
python3-pytest-xdist test              has_module xdist
g++                  test              has_program c++
gcc-multilib         test              has_32_bit_headers
musl-tools           test              has_program musl-gcc
rustc                test              has_program rustc
golang-go            test,soak         has_program go
golang-github-varlink-go-dev test              test -d /usr/share/gocode/src/github.com/varlink/go
socat                test              has_program socat
babeltrace2          test              has_program babeltrace2
protobuf-compiler    test              has_program protoc
lttng-tools          test              has_program lttng-sessiond
liblttng-ust-dev     test              has_header lttng/tracef.h
jq                   test              has_program jq
default-jdk-headless test,soak         has_program javac
redis-server         test,soak         has_program redis-server
strace               test              has_program strace
gdb                  test,bench        has_program gdb
libc6-dbg            test              has_debug_file libc.so.6
elfutils             test,bench        has_program eu-stack
abigail-tools        test              has_program abidw
dwz                  test              has_program dwz
libdeflate0          bench             has_library libdeflate.so.0
heaptrack            bench             has_program heaptrack
libtcmalloc-minimal4 test              has_library libtcmalloc_minimal.so.4
libjemalloc2         test,soak         has_library libjemalloc.so.2
libjemalloc-dev      test,soak         has_library libjemalloc_pic.a
libomp-dev           test              has_library libomp.so.5
openmpi-bin          test              has_program mpirun.openmpi
libmpich12           test              has_library libmpich.so.12
mpich                test              has_program mpirun.mpich
libmpich-dev         test              has_program mpicc.mpich
libopenmpi-dev       test              has_program mpicc.openmpi
munge                test              test -x /usr/sbin/munged
slurmctld            test              test -x /usr/sbin/slurmctld
slurmd               test              test -x /usr/sbin/slurmd
slurm-client         test              has_program srun
pocl-opencl-icd      test              has_library libpocl.so.2
ocl-icd-libopencl1   test              has_library libOpenCL.so.1
clpeak               test              has_program clpeak
systemtap-sdt-dev    test              has_header sys/sdt.h
make                 test              has_program make
procps               test              has_program pgrep
iproute2             test              has_program ip
lld                  test,bench        has_program ld.lld
libdrm-dev           test,bench        pkg-config --exists libdrm_amdgpu
libhsa-runtime-dev   test,bench        has_header hsa/hsa.h
libamdhip64-dev      test              has_header hip/hip_version.h
chromium             test              has_program chromium
npm                  test              has_program npm
zsh                  test              has_program zsh
mandoc               test              has_program mandoc
systemd              test              has_program systemd-analyze
rpm                  package,vm-test   has_program rpmbuild
dpkg-dev             package,vm-test   has_program dpkg-shlibdeps
file                 package,vm-test   has_program file
bpftrace             bench             has_program bpftrace
ltrace               bench             has_program ltrace
qemu-system-x86      vm-test           has_program qemu-system-x86_64
busybox-static       vm-test           has_static_busybox
cpio                 vm-test           has_program cpio
mmdebstrap           vm-test,fresh-test has_program mmdebstrap
git                  fresh-test        has_program git
squashfs-tools-ng    vm-test           has_program tar2sqfs
clang-format         lint              has_program clang-format
clang-tidy           lint              has_program clang-tidy
rustfmt              lint              has_program rustfmt
rust-clippy          lint              has_program clippy-driver
flake8               lint              has_program flake8
mypy                 lint              has_program mypy
shellcheck           lint              has_program shellcheck
TABLE
}

# The distribution's packages are for its own Python, which need not be the first on PATH.
python() {
	if [[ -z ${PYTHON:-} && -x /usr/bin/python3 ]]; then
		/usr/bin/python3 "$@"
	else
		"${PYTHON:-python3}" "$@"
	fi
}

has_program() { command -v "$1"; }
has_header() { echo "#include <$1>" | cc -E -; }
has_32_bit_headers() { echo "#include <errno.h>" | cc -m32 -E -; }
has_library() { [[ $(cc -print-file-name="$1") == /* ]]; }
has_static_busybox() { has_program busybox && ! ldd "$(command -v busybox)"; }
has_libfuzzer() { compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*.a"; }
has_debug_file() {
	[[ $(readelf -n "$(cc -print-file-name="$1")") =~ Build\ ID:\ (..)([0-9a-f]+) &&
		-f /usr/lib/debug/.build-id/${BASH_REMATCH[1]}/${BASH_REMATCH[2]}.debug ]]
}
has_module() { python -c "import $1"; }

# Prints the packages that are needed to build, or by the given group, and are not there.
missing_packages() {
	local package groups probe argument
	while read -r package groups probe argument; do
		# Lint compiles the tests' programs, so it needs what they need.
		[[ ,$groups, != *,test,* ]] || groups+=,lint
		[[ $groups == build || ,$groups, == *,$1,* ]] || continue
		# shellcheck disable=SC2086 # The argument is a list of words.
		"$probe" $argument </dev/null &>/dev/null || echo "$package"
	done < <(package_table)
}

# Some packages enable a service. The tests start their own, so the machine need not run those.
turn_off_services() {
	local package services=() now=()
	for package in "$@"; do
		case $package in
		redis-server | munge | slurmctld | slurmd) services+=("$package") ;;
		lttng-tools) services+=(lttng-sessiond) ;;
		esac
	done
	((${#services[@]})) && has_program systemctl >/dev/null || return 0
	say "turning off the services that came with them: ${services[*]}"
	[[ ! -d /run/systemd/system ]] || now=(--now)
	quietly "${as_root[@]}" systemctl disable "${now[@]}" "${services[@]}" || say "going on with them"
}

install_packages() {
	local missing as_root=()
	mapfile -t missing < <(missing_packages "$1")
	((${#missing[@]})) || return 0
	has_program apt-get >/dev/null ||
		fail "install these first (as Debian names them): ${missing[*]}"
	if ((EUID != 0)); then
		has_program sudo >/dev/null || fail "ask root to run: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	say "installing these, which can take minutes: ${missing[*]}"
	"${as_root[@]}" apt-get -qq update
	quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -y --no-install-recommends install "${missing[@]}"
	turn_off_services "${missing[@]}"
}

# For what Debian lacks. The arguments are its name, a directory, and conda-forge's packages.
fetch_from_conda_forge() {
	if ! has_program micromamba >/dev/null; then
		say "no $1 to test with: it comes from conda-forge, and micromamba is not on PATH"
		return 1
	fi
	say "fetching $1 from conda-forge"
	quietly micromamba create -y -p "$2" -c conda-forge "${@:3}" && return
	say "no $1 to test with"
	return 1
}
