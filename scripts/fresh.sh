# shellcheck shell=bash
# Doing what a new user would, in clean roots of Debian 12 under $LATEATTACH_FRESH. The commands come
# from the README and the manual, and the clone is of the last commit.

# The smallest Debian that is not cut down by hand. It reaches its mirror as this machine's apt does.
make_base() {
	local base=$LATEATTACH_FRESH/base.tar mirror=${LATEATTACH_DEBIAN_MIRROR:-$(debian_mirror)} options
	[[ -f $base ]] && return
	[[ $mirror ]] || fail "apt knows no mirror of Debian; run apt-get update, or set LATEATTACH_DEBIAN_MIRROR"
	say "making a minimal Debian 12"
	mapfile -t options < <(apt-config dump | grep -E '^Acquire::(https?::|Check-)')
	options+=('APT::Get::Assume-Yes "true"' 'APT::Install-Recommends "false"')
	quietly mmdebstrap --variant=minbase --include=sudo --format=tar "${options[@]/#/--aptopt=}" \
		bookworm "$base.part" "$mirror"
	mv "$base.part" "$base"
}

# Makes that the root of the calls below. It is made afresh, unless an earlier run's is to be reused.
use_root() {
	root=$LATEATTACH_FRESH/$1
	[[ $reuse && -d $root ]] && return
	say "unpacking a clean root in $root"
	rm -rf --one-file-system "$root"
	mkdir "$root"
	tar -xf "$LATEATTACH_FRESH/base.tar" -C "$root" --numeric-owner
	cp --dereference --remove-destination /etc/{resolv.conf,hosts} "$root/etc/"
	echo "127.0.0.1 $(uname -n)" >>"$root/etc/hosts"
	[[ ! -d /usr/local/share/ca-certificates ]] || cp -r --parents /usr/local/share/ca-certificates "$root"
	# The network is this machine's, so no package may start its service.
	install /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
	echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/no-sync"
	echo 'debconf debconf/frontend select Noninteractive' | inside / debconf-set-selections
	inside / 'useradd --create-home newcomer'
}

inside() { tests/fresh/enter "$root" "$@"; }

manual_commands() { PYTHONPATH=tests python -m support.manual "$@"; }

# Runs one command in the clone.
type_in() {
	printf '\n$ %s\n' "$1"
	inside /root/lateattach "$1" </dev/null || fail "that failed in $root"
}

clone() {
	[[ -d $root/srv/lateattach.git ]] || git init --quiet --bare --initial-branch=main "$root/srv/lateattach.git"
	git -C "$root/srv/lateattach.git" fetch --quiet "$PWD" +HEAD:main
	if [[ -d $root/root/lateattach ]]; then
		inside /root/lateattach 'git fetch --quiet && git reset --quiet --hard origin/main'
	else
		# It leaves apt with no lists, as a container's image has none.
		quietly inside /root 'apt-get update && apt-get install git && rm -r /var/lib/apt/lists/* &&
			git clone file:///srv/lateattach.git'
	fi
}

main_job() {
	install -m 755 tests/fresh/main-job "$root/home/newcomer/"
	inside /home/newcomer 'runuser --login newcomer --command ./main-job' </dev/null ||
		fail "the main job failed in $root"
}

fresh_readme() {
	local commands
	mapfile -t commands < <(manual_commands README.md lateattach)
	[[ ${commands[1]:-} == './dev test' ]] || fail "the README's second command is no longer ./dev test"
	use_root clone
	clone
	type_in "${commands[0]}"
	type_in "${commands[1]}${*:+ ${*@Q}}"
}

fresh_package() {
	local commands
	mapfile -t commands < <(manual_commands README.md Installing)
	((${#commands[@]} == 2)) || fail "the README no longer makes and installs the DEB in two commands"
	reuse=${has_clone:-$reuse} use_root clone
	clone
	type_in "${commands[0]}"
	reuse='' use_root package
	(cd "$LATEATTACH_FRESH/clone" && cp --parents root/lateattach/build/packages/*.deb "$root")
	quietly inside / 'apt-get update'
	type_in "${commands[1]}"
	main_job
}

fresh_source() {
	local commands command
	mapfile -t commands < <(manual_commands docs/install.md 'From source')
	use_root source
	clone
	quietly inside / 'apt-get update'
	for command in "${commands[@]}"; do
		type_in "$command"
	done
	main_job
}

verb_fresh-test() {
	local reuse='' has_clone='' root
	((EUID == 0)) || fail "fresh-test makes root directories and enters them; run it as root"
	[[ ${1:-} != --reuse ]] || { reuse=yes && shift; }
	mkdir -p "$LATEATTACH_FRESH"
	case ${1:-} in
	readme | package | source)
		make_base
		"fresh_$1" "${@:2}"
		;;
	'')
		make_base
		fresh_readme "${@:2}"
		has_clone=yes fresh_package
		fresh_source
		;;
	*) fail "fresh-test has no part '$1'; it has readme, package and source" ;;
	esac
}
