# shellcheck shell=bash
# ./dev lint: each language's linters. All of them run, whatever the first ones find.

sources() {
	find . \( -name '.?*' -o -path './build*' -o -path './tests/releases/[0-9]*' \) \
		-prune -o -name "$1" -printf '%P\n' | sort
}

target_includes=(-Itests/targets -I{proto,agent,libattach,demangle}/include)

# CMake knows how to compile all but the programs that the tests and the demo compile themselves.
tidy() {
	local file known=() others=() mpi
	read -ra mpi < <(mpicc.openmpi --showme:incdirs)
	for file in $(sources '*.c'); do
		if [[ $file == bpf/* ]]; then
			clang-tidy --quiet -p build/bpf "$file" || return 1
		elif grep -qF "\"$PWD/$file\"" build/compile_commands.json; then
			known+=("$file")
		else
			others+=("$file")
		fi
	done
	printf '%s\n' "${known[@]}" | xargs -P "$(nproc)" -n 4 clang-tidy --quiet -p build &&
		printf '%s\n' "${others[@]}" | xargs -P "$(nproc)" -I {} clang-tidy --quiet {} -- \
			-std=gnu11 -D_GNU_SOURCE "${target_includes[@]}" "${mpi[@]/#/-isystem}"
}

lint_cxx() {
	local file
	for file in $(sources '*.cc'); do
		clang-format --dry-run --Werror "$file" || return 1
		clang-tidy --quiet "$file" -- -std=c++20 "${target_includes[@]}" || return 1
	done
}

lint_rust() {
	local file
	for file in $(sources '*.rs'); do
		rustfmt --check "$file" || return 1
		clippy-driver -Dwarnings --emit=metadata --out-dir=build/clippy "$file" || return 1
	done
}

lint_go() {
	local file
	for file in $(sources '*.go'); do
		! gofmt -d "$file" | grep . || return 1
		GO111MODULE=off GOPATH=/usr/share/gocode go vet "$file" || return 1
	done
}

lint_java() {
	sources '*.java' | xargs javac -Xlint:all -Werror -d build/javac
}

lint_javascript() {
	local modules=$LATEATTACH_NPM/node_modules
	fetch_npm &&
		NODE_PATH=$modules "$modules/.bin/eslint" --config scripts/npm/eslint.config.cjs profile/page &&
		"$modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --target es2021 \
			--lib es2021,dom profile/page/*.js
}

check() {
	local name=$1 output
	shift
	if output=$("$@" 2>&1); then
		echo "$name: clean"
	else
		grep -v 'warnings\? generated\.$' <<<"$output" || true
		failed+=("$name")
	fi
}

verb_lint() {
	local failed=() c assembly python cupti
	mapfile -t c < <(sources '*.[ch]')
	mapfile -t assembly < <(sources '*.S')
	mapfile -t python < <(sources '*.py')
	fetch_cuda
	compile_with_tests build -DLATEATTACH_WERROR=ON
	mapfile -t cupti <build/cupti-includes
	target_includes+=("${cupti[@]/#/-isystem}")
	check clang-format clang-format --dry-run --Werror "${c[@]}"
	check layers python scripts/check_layers.py "${c[@]}" "${assembly[@]}"
	check flake8 flake8 "${python[@]}"
	check mypy mypy
	check shellcheck shellcheck -x dev .ci/run demo/run {examples,scripts}/*.sh tests/vm/{boot,init,make-image} \
		tests/fresh/* packaging/{deb/p*,rpm/*,completion/*.bash,tarball/make-tarball}
	check clang-tidy tidy
	check c++ lint_cxx
	check rust lint_rust
	check go lint_go
	check java lint_java
	check javascript lint_javascript
	((${#failed[@]} == 0)) || fail "findings from ${failed[*]}"
}
