#include "policy/taint.h"

#include <math.h>

#include "base/duration.h"
#include "policy/slots.h"

#define HOLD_MS_PER_CPU_SAMPLE 12000

const char *taint_name(enum taint_kind kind)
{
	static const char *const names[TAINT_KINDS] = {
		[TAINT_HIGH] = "overutilized",
		[TAINT_SEVERE] = "overutilized-severe",
		[TAINT_INODES] = "inode-pressure",
		[TAINT_DISK] = "disk-pressure",
	};

	return names[kind];
}

uint64_t taint_cap_nodes(const struct taint_cap *cap, uint64_t nodes)
{
	return cap->is_share ? (nodes * cap->value + 9999) / 10000 : cap->value;
}

/* The rules of TAINT_HIGH or TAINT_SEVERE. */
static const struct taint_rules *taint_rules_of(const struct taint_config *config,
						enum taint_kind level)
{
	return level == TAINT_SEVERE ? &config->severe : &config->high;
}

/* The reading at or under which `rule` lets go of its taint. */
static double taint_clear_percent(const struct taint_config *config, const struct taint_rule *rule)
{
	/* Otherwise cpu.pressure>5% under the default margin could never clear. */
	if (config->margin >= rule->percent)
		return rule->percent / 2;
	return rule->percent - config->margin;
}

static struct taint_reading find_reading(const struct taint_reading *readings, size_t count,
					 const char *signal)
{
	for (size_t i = 0; i < count; i++)
		if (streq(readings[i].signal, signal))
			return readings[i];
	return (struct taint_reading){ .signal = signal };
}

/*
 * One second of CPU use is noisy: judged on that, a cron job would keep an idle node tainted for
 * ever. The mean spans a twelfth of the shorter hold time, so it never adds much to either.
 */
static struct taint_reading smooth_cpu(struct taint_state *state, const struct taint_config *config,
				       struct taint_reading reading)
{
	uint64_t span = MIN(config->after_ms, config->clear_after_ms) / HOLD_MS_PER_CPU_SAMPLE;
	double sum = 0;

	if (!reading.available) {
		state->cpu_samples = 0;
		return reading;
	}
	state->cpu_percents[state->cpu_samples++ % TAINT_CPU_SAMPLES] = reading.percent;
	span = MIN(MIN(MAX(span, 1), TAINT_CPU_SAMPLES), state->cpu_samples);
	for (uint64_t i = state->cpu_samples - span; i < state->cpu_samples; i++)
		sum += state->cpu_percents[i % TAINT_CPU_SAMPLES];
	reading.percent = sum / (double)span;
	return reading;
}

static void place_rule(struct taint_rule_state *state, const struct taint_config *config,
		       const struct taint_rule *rule, struct taint_reading reading, uint64_t now_ms)
{
	enum taint_zone zone = TAINT_ZONE_BLIND;

	if (reading.available) {
		state->percent = reading.percent;
		state->ever_read = true;
		mean_add(&state->mean, reading.percent, config->after_ms, now_ms);
		if (state->percent > rule->percent)
			zone = TAINT_ZONE_OVER;
		else if (state->percent > taint_clear_percent(config, rule))
			zone = TAINT_ZONE_BAND;
		else
			zone = TAINT_ZONE_UNDER;
	} else {
		state->mean = (struct moving_mean){ 0 };
	}
	if (zone == TAINT_ZONE_OVER)
		state->over_ms = now_ms;
	if (zone != state->zone)
		state->since_ms = now_ms;
	state->zone = zone;
}

static bool rule_holds(const struct taint_rule_state *state, const struct taint_config *config,
		       bool level_is_read, uint64_t now_ms)
{
	uint64_t for_ms = now_ms - state->since_ms;

	switch (state->zone) {
	case TAINT_ZONE_OVER:
		return state->holding || for_ms >= config->after_ms;
	case TAINT_ZONE_UNDER:
		return state->holding && for_ms < config->clear_after_ms;
	case TAINT_ZONE_BLIND:
		/* A signal that was never readable here cannot have set an adopted taint. */
		if (!state->ever_read && level_is_read)
			return state->holding && for_ms < config->clear_after_ms;
		return state->holding && for_ms < MAX(config->clear_after_ms, TAINT_BLIND_MS);
	default:
		return state->holding;
	}
}

void taint_step(struct taint_state *state, const struct taint_config *config,
		const struct taint_reading *readings, size_t count, uint64_t now_ms)
{
	const struct taint_reading cpu =
		smooth_cpu(state, config, find_reading(readings, count, "cpu.usage"));

	for (enum taint_kind level = TAINT_HIGH; level <= TAINT_SEVERE; level++) {
		const struct taint_rules *rules = taint_rules_of(config, level);
		struct taint_rule_state *states = state->rules[level];
		bool level_is_read = false;

		for (size_t i = 0; i < rules->count; i++) {
			const struct taint_rule *rule = &rules->items[i];

			place_rule(&states[i], config, rule,
				   streq(rule->signal, cpu.signal)
					   ? cpu
					   : find_reading(readings, count, rule->signal),
				   now_ms);
			level_is_read |= states[i].ever_read;
		}
		for (size_t i = 0; i < rules->count; i++) {
			bool holds = rule_holds(&states[i], config, level_is_read, now_ms);

			if (states[i].holding && !holds)
				states[i].released_ms = now_ms;
			states[i].holding = holds;
		}
	}
}

void taint_adopt(struct taint_state *state, const struct taint_config *config, unsigned carried)
{
	for (enum taint_kind level = TAINT_HIGH; level <= TAINT_SEVERE; level++)
		for (size_t i = 0; i < taint_rules_of(config, level)->count; i++)
			state->rules[level][i].holding |= (carried & TAINT_BIT(level)) != 0;
}

unsigned taint_wanted(const struct taint_state *state, const struct taint_config *config,
		      unsigned carried)
{
	unsigned wanted = 0;

	for (enum taint_kind level = TAINT_HIGH; level <= TAINT_SEVERE; level++) {
		for (size_t i = 0; i < taint_rules_of(config, level)->count; i++) {
			const struct taint_rule_state *rule = &state->rules[level][i];

			if (rule->holding &&
			    (rule->zone == TAINT_ZONE_OVER || (carried & TAINT_BIT(level))))
				wanted |= TAINT_BIT(level) | TAINT_BIT(TAINT_HIGH);
		}
	}
	return wanted;
}

bool taint_needs_slot(const struct taint_state *state, const struct taint_config *config,
		      unsigned carried, uint64_t now_ms)
{
	for (enum taint_kind level = TAINT_HIGH; level <= TAINT_SEVERE; level++) {
		for (size_t i = 0; i < taint_rules_of(config, level)->count; i++) {
			const struct taint_rule_state *rule = &state->rules[level][i];

			if (rule->holding && now_ms < rule->over_ms + config->clear_after_ms)
				return true;
		}
	}
	return taint_wanted(state, config, carried);
}

int taint_heat(const struct taint_state *state, const struct taint_config *config)
{
	double heat = HEAT_UNKNOWN;

	for (enum taint_kind level = TAINT_HIGH; level <= TAINT_SEVERE; level++) {
		for (size_t i = 0; i < taint_rules_of(config, level)->count; i++) {
			const struct taint_rule_state *rule = &state->rules[level][i];

			if (rule->holding && rule->mean.samples &&
			    rule->mean.last_ms - rule->mean.first_ms >= config->after_ms)
				heat = MAX(heat, rule->mean.value);
		}
	}
	return (int)lround(MIN(heat, HEAT_MAX));
}

static void explain_rule(const struct taint_rule_state *state, const struct taint_config *config,
			 const struct taint_rule *rule, struct buffer *out)
{
	char hold[DURATION_TEXT_SIZE];

	if (state->zone == TAINT_ZONE_BLIND)
		buffer_printf(out, "%s cannot be read", rule->signal);
	else if (state->holding)
		buffer_printf(out, "%s is %.1f%%, and was over %g%% for %s", rule->signal,
			      state->percent, rule->percent,
			      duration_format(config->after_ms, hold));
	else
		buffer_printf(out, "%s is %.1f%%, and was at or under %g%% for %s", rule->signal,
			      state->percent, taint_clear_percent(config, rule),
			      duration_format(config->clear_after_ms, hold));
}

void taint_explain(const struct taint_state *state, const struct taint_config *config,
		   enum taint_kind level, bool set, struct buffer *out)
{
	uint64_t released_ms = 0;
	size_t named = 0;

	/* The severe rules answer for the first level too, since they can set it. */
	for (enum taint_kind at = level; at <= TAINT_SEVERE; at++)
		for (size_t i = 0; i < taint_rules_of(config, at)->count; i++)
			released_ms = MAX(released_ms, state->rules[at][i].released_ms);
	/* Names the rules that hold, or those that let go last, of the first level that has any. */
	for (enum taint_kind at = level; at <= TAINT_SEVERE && !named; at++) {
		const struct taint_rules *rules = taint_rules_of(config, at);

		for (size_t i = 0; i < rules->count; i++) {
			const struct taint_rule_state *rule = &state->rules[at][i];

			if (rule->holding != set ||
			    (!set && (!released_ms || rule->released_ms != released_ms)))
				continue;
			buffer_puts(out, named++ ? "; " : "");
			explain_rule(rule, config, &rules->items[i], out);
		}
	}
	if (!named)
		buffer_puts(out, "no signal calls for it");
}
