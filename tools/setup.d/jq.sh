# shellcheck shell=bash
# jq 1.6 takes 25 ms of CPU to start, and the cluster tests start it thousands of times. On a host
# that has that version they get Debian's 1.7, which starts in 3 ms, with a C library of its own.

JQ_SUITE=trixie

# A jq in the cache is the outcome of an earlier try, whichever version it is.
has_quick_jq() {
	[[ -x $CACHE/bin/jq ]] || { have jq && [[ $(jq --version) != jq-1.6* ]]; }
}

# unpack_jq DIR: DIR/jq is a script that starts it.
unpack_jq() {
	local tree=$SCRATCH/jq libraries=usr/lib/$HOSTTYPE-linux-gnu loader
	archive_open "$JQ_SUITE" "$(host_arch)"
	say "unpacking into $1, from Debian's $JQ_SUITE: jq"
	mkdir "$tree"
	(cd "$tree" && apt_get "${ARCHIVE[@]}" download jq libjq1 libonig5 libc6) || return
	archive_unpack "$tree"
	loader=$(cd "$tree" && echo "$libraries"/ld-linux*)
	printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' \
		"'$1/$loader'" "'$1/$libraries'" "'$1/usr/bin/jq'" >"$tree/jq"
	chmod +x "$tree/jq"
	publish "$tree" "$1"
}

# The tests pass with either version, so no failure here stops them.
fetch_quick_jq() {
	local dir=$CACHE/jq
	if (unpack_jq "$dir") && logged "$dir/jq" -en '"a" | test("a")'; then
		link_programs "$dir/jq"
	else
		say "keeping the host's jq, with which the tests take longer"
		link_programs "$(type -P jq)"
	fi
}
