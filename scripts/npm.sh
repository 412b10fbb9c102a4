# shellcheck shell=bash
# What npm/package.json lists: the linters of the flame graph's script, and speedscope, which the tests
# open our files in. They go in $LATEATTACH_NPM, and none of their install scripts is run.

fetch_npm() {
	cmp -s {scripts/npm,"$LATEATTACH_NPM"}/package-lock.json &&
		[[ -f $LATEATTACH_NPM/node_modules/.package-lock.json ]] && return
	say "fetching from npm"
	mkdir -p "$LATEATTACH_NPM"
	cp scripts/npm/package{,-lock}.json "$LATEATTACH_NPM"
	quietly npm ci --prefix "$LATEATTACH_NPM" --ignore-scripts --no-audit --no-fund
}
