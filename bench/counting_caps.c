/* What the switch for containment adds to a create and unlink. Under -icount, 1 ns is 1
 * instruction. */
#include <inttypes.h>
#include <stdio.h>

#include "counting.h"
#include "kernel/capping.h"

#define SAMPLES 40

/* Interrupts and the journal only ever add instructions. */
static double least_ns(void)
{
	double samples[SAMPLES];

	/* Also lets the last agent's links go. */
	agent_run_for(2000);
	agent_await_rest();
	/* Only for so long, since an agent never caps its own pod. */
	cgroup_enter(pod.container);
	for (size_t i = 0; i < SAMPLES; i++)
		samples[i] = create_and_unlink_ns();
	cgroup_enter("/");
	return quantile(samples, SAMPLES, 0);
}

static void start_anew(bool contain)
{
	if (node.ledger)
		agent_remove();
	node.config.contain = contain;
	agent_start();
}

static void print_share(const char *what, double off)
{
	double on = least_ns();

	printf("  %-28s %+6.0f  %+.2f%%\n", what, on - off, 100 * (on - off) / off);
}

int cost_of_caps(const char *type)
{
	struct test_pod other;
	double off;

	node_prepare(type);
	pod_create(&pod);
	pod_create(&other);
	bind_to_one_cpu();
	start_anew(false);
	off = least_ns();

	start_anew(true);
	if (snapshot()->contain != CONTAIN_READY) {
		printf("%s: not measured: %s\n", type, snapshot()->contain_problem);
		return 0;
	}
	printf("%s, %" PRId64 " LSM and %" PRId64 " fmod_ret programs: %.0f with the switch off\n",
	       type, links_by(BY_LSM), links_by(BY_FMOD_RET), off);
	caps_apply(NULL, 0);
	print_share("nobody is capped", off);
	cap_apply(room_of(other.uid, PART_OWN, 0));
	print_share("another pod is contained", off);
	assert_int_equal(map_entries("nt_caps"), 1);
	cap_apply(limit_of(&pod, 1000000));
	print_share("it is far below its limit", off);
	assert_int_equal(map_entries("nt_caps"), 1);

	start_anew(false);
	print_share("the switch is off again", off);
	return 0;
}
