/* Plays one timeline against the real record and policy, with --enforce=evict. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "policy/explain.h"
#include "timeline/timeline.h"

static const char usage[] =
	"Usage: timeline [--verdicts] [FILE]\n"
	"\n"
	"Reads a timeline as JSON, from FILE or standard input, and prints who was evicted and\n"
	"the least that was free. --verdicts adds each change of the verdict under a trigger.\n"
	"docs/development.md has the format.\n";

static const char *cause_name(const struct gauge_verdict *verdict)
{
	const struct holder_row *cause = verdict->cause.row;

	if (cause && cause->holder->volume)
		return cause->holder->volume->path;
	return cause ? cause->holder->id + (cause->holder->kind == HOLDER_CGROUP) : "";
}

static void verdict_append(struct sim *sim, const struct gauge_verdict *verdict, void *list)
{
	const struct holder_row *writer = verdict->cause.writer;
	struct sentence summary;

	json_array_append_new(
		list,
		json_pack("{s:f, s:s, s:s, s:s, s:s*, s:b, s:s}", "at",
			  (double)sim->elapsed_ms / 1000, "trigger", trigger_name(verdict->trigger),
			  "held", held_reason_name(verdict->held), "cause", cause_name(verdict),
			  "writer", writer ? writer->holder->id : NULL, "taint", verdict->alarming,
			  "summary", explain_verdict(verdict, &summary)));
}

static void verdict_note(struct sim *sim, const struct gauge_verdict *verdict)
{
	json_t *verdicts = sim->context;
	const json_t *last = json_array_get(verdicts, json_array_size(verdicts) - 1);

	if (verdict->trigger &&
	    ((verdict->victim && !verdict->victim->observed) ||
	     !streq(member_text(last, "cause"), cause_name(verdict)) ||
	     !streq(member_text(last, "held"), held_reason_name(verdict->held)) ||
	     json_is_true(json_object_get(last, "taint")) != verdict->alarming))
		verdict_append(sim, verdict, verdicts);
}

static json_t *victims(const struct sim *sim)
{
	json_t *names = json_array();

	for (unsigned place = 1; place <= sim->evictions; place++)
		for (const struct actor *actor = sim->actors; actor->name; actor++)
			if (actor->evicted == place)
				json_array_append_new(names, json_string(actor->name));
	return names;
}

static json_t *observed_pods(const struct sim *sim)
{
	json_t *pods = json_object();

	for (const struct actor *actor = sim->actors; actor->name; actor++)
		if (actor->observed)
			json_object_set_new(pods, actor->name,
					    json_pack("{s:f, s:s}", "at",
						      (double)actor->observed_ms / 1000, "trigger",
						      trigger_name(actor->observed)));
	return pods;
}

static json_t *contained_holders(const struct sim *sim)
{
	json_t *holders = json_object();

	for (const struct actor *actor = sim->actors; actor->name; actor++)
		if (actor->containment)
			json_object_set_new(
				holders, actor->name + (actor->name[0] == '/'),
				json_pack(
					"{s:f, s:b, s:I}", "at", (double)actor->contained_ms / 1000,
					"active", actor->containment == CONTAINMENT_ACTIVE,
					"refused",
					(json_int_t)actor->refusals.for_limit +
						(json_int_t)actor->refusals.for_pressure[FS_NODE]));
	return holders;
}

int main(int argc, char **argv)
{
	bool explains = argc > 1 && streq(argv[1], "--verdicts");
	const char *path = argc > 1 + explains ? argv[1 + explains] : "-";
	json_auto_t *json = NULL, *result = NULL, *verdicts = explains ? json_array() : NULL;
	json_auto_t *answers = json_array();
	AUTO(timeline_free) struct timeline timeline = { 0 };
	json_error_t problem;
	struct error error;

	if (argc > 2 + explains || (path[0] == '-' && path[1])) {
		fputs(usage, streq(path, "--help") ? stdout : stderr);
		return streq(path, "--help") ? 0 : 2;
	}
	json = streq(path, "-") ? json_loadf(stdin, 0, &problem)
				: json_load_file(path, 0, &problem);
	if (!json || timeline_read(json, &timeline, &error) < 0) {
		fprintf(stderr, "timeline: %s\n", json ? error.text : problem.text);
		return 2;
	}

	timeline.sim->on_verdict = explains ? verdict_note : NULL;
	timeline.sim->context = verdicts;
	timeline.on_answer = verdict_append;
	timeline.answers = answers;
	timeline_play(&timeline);
	result = json_pack("{s:o, s:I, s:O*, s:O*}", "evicted", victims(timeline.sim), "least_free",
			   (json_int_t)timeline.sim->lowest_free, "verdicts", verdicts, "answers",
			   json_array_size(answers) ? answers : NULL);
	if (json_is_true(json_object_get(json, "observe")) ||
	    timeline.sim->config.enforce_namespaces)
		json_object_set_new(result, "observed", observed_pods(timeline.sim));
	if (json_object_get(json, "contain"))
		json_object_set_new(result, "contained", contained_holders(timeline.sim));
	json_dumpf(result, stdout, JSON_REAL_PRECISION(12));
	putchar('\n');
	return 0;
}
