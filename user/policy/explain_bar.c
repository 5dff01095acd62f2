#include "policy/explain_bar.h"

#include "base/cleanup.h"
#include "policy/containable.h"
#include "policy/protection.h"

/* Whether it is a cause of pressure that no eviction is going to end. */
static bool goes_unchecked(const struct eviction_config *config, const struct snapshot *snapshot,
			   const struct gauge_verdict *verdict, const struct holder_row *row)
{
	bool is_cause = row->blame == BLAME_GROWING || row->blame == BLAME_WRITER ||
			row->blame == BLAME_DOMINANT;

	if (!is_cause || verdict->held == HELD_CONTAINED || verdict->routine ||
	    row->obstacle == OBSTACLE_LEAVING)
		return false;
	if (snapshot->contain == CONTAIN_OFF)
		return row->obstacle && verdict->hard && gauge_resource(verdict->id) == FS_INODES;
	return verdict->pressure == PRESSURE_ACTIVE &&
	       (row->obstacle || contains_without_evicting(config, snapshot));
}

/* What no flag changes. */
static const char *put_lasting_bar(const struct gauge_verdict *verdict,
				   const struct holder_row *row, struct buffer *out)
{
	const struct holder *holder = row->holder;

	if (holder->is_self || holder->standing == STANDING_VITAL) {
		buffer_printf(out, "No flag lets %s be contained.",
			      holder->vital_as ?: "the agent");
		return "vital";
	}
	if (gauge_resource(verdict->id) == FS_BYTES && !row->containment.state) {
		buffer_puts(out, "Only new inodes can be refused, not the bytes written to files.");
		return "bytes";
	}
	return NULL;
}

/* What the settings say of this holder. */
static const char *put_own_bar(const struct eviction_config *config, const struct holder *holder,
			       struct buffer *out)
{
	if (holder->kind == HOLDER_CGROUP) {
		if (holder->standing != STANDING_UNLISTED)
			return NULL;
		buffer_puts(out, "Add the cgroup to --contain-cgroups.");
		return "unlisted";
	}
	if (pod_grows_on_purpose(config, holder->pod)) {
		buffer_puts(
			out,
			"It has a label of --protect-label; remove that, or give it a quota with the annotation " INODE_LIMIT_ANNOTATION
			".");
		return "label";
	}
	if (!holder->pod || namespace_is_enforced(config, holder->pod))
		return NULL;
	buffer_puts(out, "Add its namespace to --enforce-namespaces.");
	return "namespace";
}

/* What keeps the node from containing anything. */
static const char *put_node_bar(const struct snapshot *snapshot, struct buffer *out)
{
	if (snapshot->contain == CONTAIN_READY)
		return NULL;
	buffer_puts(out, out->length ? " " : "");
	if (snapshot->contain == CONTAIN_OFF) {
		buffer_puts(out, "Run the agent with --enforce=contain.");
		return "off";
	}
	buffer_printf(out, "The agent reports: %s.",
		      snapshot->contain_problem ?: "see nodetally doctor");
	return "unable";
}

/* Nothing forbids it. */
static const char *put_delay(const struct snapshot *snapshot, const struct gauge_verdict *verdict,
			     const struct holder *holder, struct buffer *out)
{
	if (!verdict->hard)
		buffer_puts(out, "Containment begins at the hard threshold.");
	else if (holder->kind == HOLDER_CGROUP && holder->standing == STANDING_UNCHECKED)
		buffer_puts(out, "What runs in the cgroup has yet to be checked.");
	else if (holder->kind == HOLDER_POD && !holder->pod && snapshot->clustered)
		buffer_puts(out, "The API server has yet to list the pod.");
	else
		buffer_puts(
			out,
			"That takes a clear climb of new inodes, with no other room on its way.");
	return "not_due";
}

const char *explain_bar(const struct eviction_config *config, const struct snapshot *snapshot,
			const struct gauge_verdict *verdict, const struct holder_row *row,
			struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };
	enum containment_state state = row->containment.state;
	const char *name;

	if (state == CONTAINMENT_ACTIVE ||
	    (!state && !goes_unchecked(config, snapshot, verdict, row)))
		return NULL;
	name = put_lasting_bar(verdict, row, &words);
	if (!name) {
		const char *own = put_own_bar(config, row->holder, &words);
		const char *node = put_node_bar(snapshot, &words);

		/* The switch is named only if turning it on would contain the holder. */
		if (!own && !state && snapshot->contain == CONTAIN_OFF)
			return NULL;
		name = own ?: node ?: put_delay(snapshot, verdict, row->holder, &words);
	}
	sentence_end(&words, out);
	return name;
}
