#include "growth/spot_choice.h"

#include "base/util.h"

#define QUARTERS 4
#define SLICES	 4 /* of the last quarter */

/* A shorter span is preferred if it has this much of the greatest steady gain. */
#define SPAN_SHARE (1.0 / 3)

/* What a child needs of its parent's votes: always, or if it is a directory that grows all along.
 */
#define MAJORITY (2.0 / 3)
#define MINORITY (1.0 / 3)

/* Doubtful samples are left out if the others grew for so long, and until so recently. */
#define SURE_SPAN_MS 2000
#define SURE_AGE_MS  30000

struct ballot {
	struct spot_vote *votes; /* newest first */
	size_t count;
	double least;
	double end_ms; /* what came later is under `least`, and counts as if it came then */
	double span_ms, steady_gain;
};

static int compare_votes(const void *a, const void *b)
{
	const struct file_sample *first = ((const struct spot_vote *)a)->sample;
	const struct file_sample *second = ((const struct spot_vote *)b)->sample;

	return ORDER(second->to_ms, first->to_ms) ?: ORDER(second->stamp, first->stamp);
}

/* The part of its gain that came after `ms`. */
static double gain_since(const struct spot_vote *vote, double ms)
{
	double from = (double)vote->sample->from_ms, to = (double)vote->sample->to_ms;

	if (ms >= to)
		return 0;
	return ms <= from ? vote->gain : vote->gain * (to - ms) / (to - from);
}

/* That in one of `parts` equal parts of a span, of which 0 is the latest. */
static double gain_in(const struct ballot *ballot, const struct spot_vote *vote, double span_ms,
		      int part, int parts)
{
	double length = span_ms / parts, to = ballot->end_ms - part * length;

	return gain_since(vote, to - length) - (part ? gain_since(vote, to) : 0);
}

static double total_in(const struct ballot *ballot, double span_ms, int part, int parts)
{
	double total = 0;

	for (size_t i = 0; i < ballot->count; i++)
		total += gain_in(ballot, &ballot->votes[i], span_ms, part, parts);
	return total;
}

static double steady_gain(const struct ballot *ballot, double span_ms)
{
	double least = total_in(ballot, span_ms, 0, QUARTERS);

	for (int quarter = 1; quarter < QUARTERS && least > 0; quarter++) {
		double total = total_in(ballot, span_ms, quarter, QUARTERS);

		least = MIN(least, total);
	}
	return least * QUARTERS;
}

static void find_span(struct ballot *ballot)
{
	double spans[ballot->count], gains[ballot->count], sum = 0, most = 0;

	for (size_t i = 0; i < ballot->count && sum < ballot->least; i++) {
		sum += ballot->votes[i].gain;
		ballot->end_ms = (double)ballot->votes[i].sample->to_ms;
	}
	for (size_t i = 0; i < ballot->count; i++) {
		spans[i] = ballot->end_ms - (double)ballot->votes[i].sample->from_ms;
		gains[i] = spans[i] > 0 ? steady_gain(ballot, spans[i]) : 0;
		most = MAX(most, gains[i]);
	}
	ballot->span_ms = 0;
	for (size_t i = 0; i < ballot->count; i++) {
		if (spans[i] > 0 && gains[i] >= most * SPAN_SHARE &&
		    (ballot->span_ms == 0 || spans[i] < ballot->span_ms)) {
			ballot->span_ms = spans[i];
			ballot->steady_gain = gains[i];
		}
	}
}

/* Moves the votes for which `keeps` holds to the front, in order, and returns how many they are. */
static size_t partition(struct spot_vote *votes, size_t count,
			bool (*keeps)(const struct spot_vote *vote, const void *context),
			const void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct spot_vote vote = votes[i];

		if (keeps(&vote, context)) {
			votes[i] = votes[kept];
			votes[kept++] = vote;
		}
	}
	return kept;
}

static bool has_gain(const struct spot_vote *vote, const void *context)
{
	(void)context;
	return vote->gain > 0;
}

static bool is_sure(const struct spot_vote *vote, const void *context)
{
	(void)context;
	return !vote->sample->doubtful;
}

static bool is_lasting(const struct ballot *ballot, uint64_t latest_ms)
{
	uint64_t last_ms = ballot->votes[0].sample->to_ms;

	for (size_t i = 1; i < ballot->count && last_ms + SURE_AGE_MS >= latest_ms; i++) {
		uint64_t ms = ballot->votes[i].sample->to_ms;

		if (ms + SURE_SPAN_MS <= last_ms && ms + SURE_AGE_MS >= last_ms)
			return true;
	}
	return false;
}

static void drop_doubtful(struct ballot *ballot)
{
	struct ballot sure = *ballot;
	uint64_t latest_ms = ballot->votes[0].sample->to_ms;

	sure.count = partition(sure.votes, sure.count, is_sure, NULL);
	if (sure.count && is_lasting(&sure, latest_ms))
		*ballot = sure;
	else
		qsort(ballot->votes, ballot->count, sizeof(*ballot->votes), compare_votes);
}

/* No slice counts for more than the steady pace, so what was loaded once cannot outvote a leak. */
static void weigh_last_quarter(struct ballot *ballot)
{
	double quarter_ms = ballot->span_ms / QUARTERS, scales[SLICES];

	for (int slice = 0; slice < SLICES; slice++) {
		double total = total_in(ballot, quarter_ms, slice, SLICES);
		double most = ballot->steady_gain / QUARTERS / SLICES + (slice ? 0 : ballot->least);

		scales[slice] = total > most ? most / total : 1;
	}
	for (struct spot_vote *vote = ballot->votes; vote < ballot->votes + ballot->count; vote++) {
		double gain = 0;

		for (int slice = 0; slice < SLICES; slice++)
			gain += scales[slice] * gain_in(ballot, vote, quarter_ms, slice, SLICES);
		vote->gain = gain;
	}
	ballot->count = partition(ballot->votes, ballot->count, has_gain, NULL);
}

/* The votes that have something in common with one of them. */
struct party {
	struct spot_vote head;
	size_t length; /* of the path that they share */
	double gain;
	size_t count;
	uint64_t from_ms, to_ms;
};

static bool shares_path(const struct spot_vote *vote, const void *context)
{
	const struct party *party = context;
	const char *path = vote->sample->path;

	return vote->root == party->head.root &&
	       strncmp(path, party->head.sample->path, party->length) == 0 &&
	       (!path[party->length] || path[party->length] == '/');
}

static bool shares_command(const struct spot_vote *vote, const void *context)
{
	const struct party *party = context;

	return *vote->sample->command && streq(vote->sample->command, party->head.sample->command);
}

static struct party party_of(const struct ballot *ballot, size_t head, size_t length,
			     bool (*shares)(const struct spot_vote *vote, const void *context))
{
	struct party party = { ballot->votes[head], length, .from_ms = UINT64_MAX };
	uint64_t start_ms = (uint64_t)(ballot->end_ms - ballot->span_ms / QUARTERS);

	for (size_t i = head; i < ballot->count; i++) {
		const struct spot_vote *vote = &ballot->votes[i];

		if (shares(vote, &party)) {
			party.gain += vote->gain;
			party.count++;
			party.from_ms = MIN(party.from_ms, MAX(vote->sample->from_ms, start_ms));
			party.to_ms = MAX(party.to_ms, vote->sample->to_ms);
		}
	}
	return party;
}

static struct party largest_party(const struct ballot *ballot,
				  bool (*shares)(const struct spot_vote *vote, const void *context))
{
	struct party best = party_of(ballot, 0, 0, shares);

	for (size_t i = 1; i < ballot->count && best.count < ballot->count; i++) {
		struct party party = party_of(ballot, i, 0, shares);

		best = party.gain > best.gain ? party : best;
	}
	return best;
}

/* Has no votes if none is below `parent`. */
static struct party largest_child(const struct ballot *ballot, const struct party *parent)
{
	struct party best = {};

	for (size_t i = 0; i < ballot->count && best.gain * 2 < parent->gain; i++) {
		const char *rest = ballot->votes[i].sample->path + parent->length;
		struct party party;

		if (!*rest)
			continue;
		party = party_of(ballot, i, parent->length + 1 + strcspn(rest + 1, "/"),
				 shares_path);
		best = party.gain > best.gain ? party : best;
	}
	return best;
}

static bool speaks_for(const struct party *child, const struct party *parent)
{
	if (!child->count || child->count == parent->count)
		return child->count;
	if (child->count == 1 && child->head.sample->mixed)
		return false;
	return child->gain >= parent->gain * MAJORITY ||
	       (child->gain >= parent->gain * MINORITY && child->count >= SLICES &&
		child->to_ms - child->from_ms >= (parent->to_ms - parent->from_ms) * 3 / 4);
}

bool spot_choose(struct spot_vote *votes, size_t count, double least, struct spot_choice *out)
{
	struct ballot ballot = { votes, partition(votes, count, has_gain, NULL), .least = least };
	struct party spot, child;

	if (!ballot.count)
		return false;
	qsort(votes, ballot.count, sizeof(*votes), compare_votes);
	drop_doubtful(&ballot);
	find_span(&ballot);
	weigh_last_quarter(&ballot);
	if (!ballot.count)
		return false;

	child = largest_party(&ballot, shares_path);
	do {
		spot = child;
		ballot.count = partition(votes, ballot.count, shares_path, &spot);
		child = largest_child(&ballot, &spot);
	} while (speaks_for(&child, &spot));
	*out = (struct spot_choice){ largest_party(&ballot, shares_command).head.sample,
				     spot.length };
	return true;
}
