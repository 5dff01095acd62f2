# shellcheck shell=bash
# Assertions that say what they saw. Each returns 1 when it does not hold.

fail() {
	echo "$*" >&2
	return 1
}

# wait_for [SECONDS] COMMAND...: until it succeeds, for two minutes unless told otherwise.
wait_for() {
	local limit=${WAIT_SECONDS:-120}
	if [[ $1 =~ ^[0-9]+$ ]]; then
		limit=$1
		shift
	fi
	poll "$limit" "$@" || "$@" || fail "still not true after $limit s: $*"
}

# not COMMAND...: bats lets a plain `! command` pass whatever happens.
not() {
	! "$@" || fail "should have failed: $*"
}

# prints TEXT COMMAND...: the command succeeds, and that is its whole output.
prints() {
	local - prints_got
	set +o functrace # as in poll
	prints_got=$("${@:2}") || fail "failed: ${*:2}" || return
	[[ $prints_got == "$1" ]] || fail "${*:2}: printed '$prints_got', not '$1'"
}

# holds EXPRESSION: compares numbers, fractions too, as in holds "$free >= 5".
holds() {
	jq -en "$1" >/dev/null || fail "not true: $1"
}
