# shellcheck shell=bash
# Other versions of glibc to test on. Each is unpacked under $LATEATTACH_GLIBCS, and none installed.

# Our name for it, and where it comes from: conda-forge, or a release of Debian.
glibc_table() {
	cat <<'TABLE'
2.17   conda-forge
2.28   conda-forge
2.31   bullseye
2.34   conda-forge
2.36   bookworm
2.39   conda-forge
2.41   trixie
newest sid
TABLE
}

glibc_names() { glibc_table | cut -d' ' -f1; }
glibc_source() { glibc_table | awk -v name="$1" '$1 "" == name { print $2 }'; }

debian_mirror() {
	# shellcheck disable=SC2016 # This is apt's own syntax.
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1
}

# With an apt state of its own, so the machine's learns nothing of another release.
# The packages' names follow the two arguments.
download_from_debian() {
	local release=$1 state=$2 mirror=${LATEATTACH_DEBIAN_MIRROR:-$(debian_mirror)}
	local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	local apt=(apt-get -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
		-o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Dir::State::status=/dev/null
		-o Acquire::Languages=none -o APT::Update::Error-Mode=any)
	if [[ -z $mirror || ! -f $keyring ]]; then
		say "apt knows no mirror of Debian; run apt-get update, or set LATEATTACH_DEBIAN_MIRROR" \
			"and install debian-archive-keyring"
		return 1
	fi
	mkdir -p "$state/lists/partial"
	echo "deb [signed-by=$keyring] $mirror $release main" >"$state/sources.list"
	quietly "${apt[@]}" update &&
		(cd "$state" && quietly "${apt[@]}" download "${@:3}")
}

# Gives it the shape of conda-forge's, with all libraries in lib64 and no link that leads out.
arrange_sysroot() (
	local link place
	cd "$1" && rm -rf lib64 usr/lib64 && mkdir -p lib64 {,usr/}lib/x86_64-linux-gnu || exit
	for place in {,usr/}lib/x86_64-linux-gnu; do
		cp -a "$place/." lib64 && rm -r "$place" && ln -sr lib64 "$place" || exit
	done
	ln -sr lib64 usr/lib64
	while read -r link; do
		ln -sfr ".$(readlink "$link")" "$link" || exit
	done < <(find lib64 -type l -lname '/*')
)

fetch_from_debian() {
	local release=$1 directory=$2 work package status=0
	mkdir -p "$directory"
	work=$(mktemp -d "$directory/part.XXXXXX")
	download_from_debian "$release" "$work" libc6 libc6-dev linux-libc-dev || status=1
	for package in "$work"/*.deb; do
		((status)) || dpkg-deb --extract "$package" "$work/sysroot" || status=1
	done
	((status)) || { arrange_sysroot "$work/sysroot" && mv "$work/sysroot" "$directory"; } || status=1
	rm -rf "$work"
	return "$status"
}

fetch_glibc() {
	local name=$1 directory=$LATEATTACH_GLIBCS/$1 source
	[[ -d $directory/sysroot || -d $directory/x86_64-conda-linux-gnu/sysroot ]] && return
	source=$(glibc_source "$name")
	if [[ $source == conda-forge ]]; then
		fetch_from_conda_forge "glibc $name" "$directory" "sysroot_linux-64=$name"
	else
		say "fetching glibc $name from $source"
		fetch_from_debian "$source" "$directory"
	fi
}

# Without them, their tests are skipped and say so.
fetch_glibcs() {
	local name
	for name in "$@"; do
		fetch_glibc "$name" || true
	done
}
