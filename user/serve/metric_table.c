/* Every metric: its name, labels and help, and where its values come from. */
#include <math.h>

#include "act/eviction_report.h"
#include "base/cleanup.h"
#include "growth/workload.h"
#include "policy/explain.h"
#include "policy/resource_math.h"
#include "policy/summary.h"
#include "serve/contain_metrics.h"
#include "serve/metrics.h"

/* Defines the writer of a metric with no labels of its own: its value is a subject's member. */
#define MEMBER_WRITER(name, member)                                                                \
	static void name(struct metric_family *family, const struct metric_subject *subject)       \
	{                                                                                          \
		family_integer(family, NULL, subject->member);                                     \
	}

MEMBER_WRITER(fs_total, verdict->gauge->total)
MEMBER_WRITER(fs_free, verdict->gauge->free)
MEMBER_WRITER(fs_exact, verdict->gauge->exact)
MEMBER_WRITER(fs_routine, verdict->routine)
MEMBER_WRITER(taint_capped, report->tainter->capped)
MEMBER_WRITER(degraded, report->snapshot->degraded)
MEMBER_WRITER(seeded, report->snapshot->seeded)
MEMBER_WRITER(kernel_memory, report->kernel_bytes)

/* What a pod or cgroup has of the metric's resource; NULL where that is not counted. */
static const struct holding *holding_on(const struct metric_subject *subject, enum fs_role role)
{
	enum gauge_id id = gauge_of(subject->resource, role);
	const struct gauge *gauge = &subject->report->snapshot->gauges[id];

	return gauge->present && gauge->counted ? &subject->holder->holdings[id] : NULL;
}

static void write_resources(struct metric_family *family, const struct resources *resources)
{
	for (size_t i = 0; resources && i < resources->count; i++) {
		const struct resource *resource = &resources->items[i];
		enum resource_unit unit = resource_unit(resource->name);

		family_decimal(family, LABELS(resource->name, resource_unit_name(unit)),
			       (uint64_t)MAX(resource->amount, 0), unit == RESOURCE_CORE ? 3 : 0);
	}
}

static void pod_info(struct metric_family *family, const struct metric_subject *subject)
{
	const struct pod *pod = subject->holder->pod;
	AUTO(free_memory) char *name = pod ? workload_name(pod) : NULL;

	if (pod)
		family_integer(family, LABELS(name, workload_kind(pod)), 1);
}

static void pod_amounts(struct metric_family *family, const struct metric_subject *pod)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		for (enum location at = 0; at < LOCATIONS && holding_on(pod, role); at++)
			family_integer(family, LABELS(fs_role_name(role), location_name(at)),
				       holding_on(pod, role)->amount[at]);
}

static void pod_rank(struct metric_family *family, const struct metric_subject *pod)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		if (holding_on(pod, role) && pod->rows[gauge_of(FS_INODES, role)])
			family_integer(family, LABELS(fs_role_name(role)),
				       pod->rows[gauge_of(FS_INODES, role)]->rank);
}

static void pod_requested(struct metric_family *family, const struct metric_subject *pod)
{
	if (pod->holder->pod && !pod->holder->pod->finished)
		write_resources(family, &pod->holder->pod->requests);
}

static void cgroup_amount(struct metric_family *family, const struct metric_subject *cgroup)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		if (holding_on(cgroup, role))
			family_integer(family, LABELS(fs_role_name(role)),
				       holding_on(cgroup, role)->amount[LOCATION_ELSEWHERE]);
}

/* Only on the filesystem where it is. */
static void volume_amount(struct metric_family *family, const struct metric_subject *volume)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		if (holding_on(volume, role) &&
		    holding_elsewhere(&volume->holder->holdings[gauge_of(FS_INODES, role)]))
			family_integer(family, LABELS(fs_role_name(role)),
				       holding_on(volume, role)->amount[LOCATION_ELSEWHERE]);
}

/* A pod's counters end with its cgroup. An agent that starts later does not know them. */
static bool counters_are_known(const struct holder *holder)
{
	return holder->kind != HOLDER_POD || holder->running || holder->cpu_ns;
}

static void holder_created(struct metric_family *family, const struct metric_subject *subject)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		if (holding_on(subject, role) && counters_are_known(subject->holder))
			family_integer(family, LABELS(fs_role_name(role)),
				       holding_on(subject, role)->created);
}

static void holder_cpu(struct metric_family *family, const struct metric_subject *subject)
{
	if (counters_are_known(subject->holder))
		family_decimal(family, NULL, subject->holder->cpu_ns, 9);
}

static void pod_wait(struct metric_family *family, const struct metric_subject *subject)
{
	if (subject->report->snapshot->times_waits && counters_are_known(subject->holder))
		family_decimal(family, NULL, subject->holder->wait_ns, 9);
}

static void pod_throttled(struct metric_family *family, const struct metric_subject *subject)
{
	if (subject->report->snapshot->times_waits && counters_are_known(subject->holder))
		family_decimal(family, NULL, subject->holder->throttled_ns, 9);
}

static void fs_unattributed(struct metric_family *family, const struct metric_subject *subject)
{
	if (subject->verdict->gauge->counted)
		family_integer(family, NULL,
			       report_unattributed(subject->report, subject->verdict->id));
}

static void fs_images(struct metric_family *family, const struct metric_subject *subject)
{
	struct image_usage images = report_images(subject->report, subject->verdict->id);

	if (!subject->verdict->gauge->counted)
		return;
	family_integer(family, LABELS("in_use"), images.in_use);
	family_integer(family, LABELS("unused"), images.unused);
}

static void write_time(struct metric_family *family, const char *const *labels, uint64_t ms)
{
	if (ms == NEVER_MS)
		family_real(family, labels, INFINITY);
	else
		family_decimal(family, labels, ms, 3);
}

static void fs_exhaustion(struct metric_family *family, const struct metric_subject *subject)
{
	write_time(family, NULL, subject->verdict->exhaustion_ms);
}

static void fs_threshold_times(struct metric_family *family, const struct metric_subject *subject)
{
	const struct gauge_verdict *verdict = subject->verdict;

	write_time(family, LABELS("soft"), summary_time_to_ms(verdict, verdict->soft_threshold));
	write_time(family, LABELS("hard"), summary_time_to_ms(verdict, verdict->hard_threshold));
	write_time(family, LABELS("kubelet"),
		   summary_time_to_ms(verdict, verdict->kubelet_threshold));
}

static void climb_rate(struct metric_family *family, const struct metric_subject *climb)
{
	family_real(family, NULL, climb->forecast.rate);
}

static void climb_time(struct metric_family *family, const struct metric_subject *climb)
{
	write_time(family, NULL, climb->forecast.lasted_ms);
}

static void climb_threshold_time(struct metric_family *family, const struct metric_subject *climb)
{
	write_time(family, NULL, climb->forecast.threshold_ms);
}

static void fs_counted(struct metric_family *family, const struct metric_subject *subject)
{
	family_integer(family, LABELS(subject->verdict->gauge->type),
		       subject->verdict->gauge->counted);
}

static void fs_thresholds(struct metric_family *family, const struct metric_subject *subject)
{
	family_integer(family, LABELS("soft"), subject->verdict->soft_threshold);
	family_integer(family, LABELS("hard"), subject->verdict->hard_threshold);
	family_integer(family, LABELS("kubelet"), subject->verdict->kubelet_threshold);
}

static void fs_pressure(struct metric_family *family, const struct metric_subject *subject)
{
	for (enum pressure state = PRESSURE_NONE + 1; state < PRESSURES; state++)
		family_integer(family, LABELS(pressure_name(state)),
			       subject->verdict->pressure == state);
}

static void fs_held(struct metric_family *family, const struct metric_subject *subject)
{
	for (enum held_reason reason = HELD_NONE + 1; reason < HELD_REASONS; reason++)
		family_integer(family, LABELS(held_reason_name(reason)),
			       subject->verdict->held == reason);
}

static void run_total(struct metric_family *family, const struct metric_subject *node)
{
	if (node->report->run)
		family_integer(family, NULL, node->report->run[node->resource].total);
}

static void run_free(struct metric_family *family, const struct metric_subject *node)
{
	if (node->report->run)
		family_integer(family, NULL, node->report->run[node->resource].free);
}

static void node_cpu(struct metric_family *family, const struct metric_subject *node)
{
	if (report_cpu_ratio(node->report) >= 0)
		family_real(family, NULL, report_cpu_ratio(node->report));
}

/* Writes 0 for a resource that no pod requests, so that requested / allocatable has no gap. */
static void node_requested(struct metric_family *family, const struct metric_subject *node)
{
	const struct resources *allocatable = node->report->allocatable;
	struct resources requested = { 0 };

	if (!node->report->requested)
		return;
	for (size_t i = 0; allocatable && i < allocatable->count; i++)
		if (!streq(allocatable->items[i].name, "pods"))
			resources_set(&requested, allocatable->items[i].name, 0);
	resources_add(&requested, node->report->requested);
	write_resources(family, &requested);
	resources_free(&requested);
}

static void node_allocatable(struct metric_family *family, const struct metric_subject *node)
{
	write_resources(family, node->report->allocatable);
}

static void evictions(struct metric_family *family, const struct metric_subject *node)
{
	for (enum trigger trigger = TRIGGER_NONE + 1; trigger < TRIGGERS; trigger++)
		for (enum eviction_result result = 0; result < EVICTION_RESULTS; result++)
			family_integer(
				family, LABELS(trigger_name(trigger), eviction_result_name(result)),
				total_read(node->report->counters, TOTAL_EVICTIONS,
					   fs_resource_name(node->resource), trigger_name(trigger),
					   eviction_result_name(result)));
}

static void images_removed(struct metric_family *family, const struct metric_subject *node)
{
	family_integer(family, LABELS("removed"),
		       total_read(node->report->counters, TOTAL_REMOVALS, "removed"));
	family_integer(family, LABELS("failed"),
		       total_read(node->report->counters, TOTAL_REMOVALS, "failed"));
}

#define SUM_LABELS(sum)                                                                            \
	LABELS((sum)->namespace, (sum)->workload, (sum)->action, (sum)->trigger, (sum)->result)

static void decisions(struct metric_family *family, const struct metric_subject *node)
{
	TABLE_EACH(struct nt_sum, sum, &node->report->counters->sums)
		family_integer(family, SUM_LABELS(sum), sum->count);
}

static void decision_times(struct metric_family *family, const struct metric_subject *node)
{
	TABLE_EACH(struct nt_sum, sum, &node->report->counters->sums)
		family_decimal(family, SUM_LABELS(sum), sum->last_utc_ms, 3);
}

static void taints_active(struct metric_family *family, const struct metric_subject *node)
{
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++)
		family_integer(family, LABELS(node->report->tainter->taints[kind].key),
			       node->report->tainter->taints[kind].active);
}

static void taints_wanted(struct metric_family *family, const struct metric_subject *node)
{
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++)
		family_integer(family, LABELS(node->report->tainter->taints[kind].key),
			       node->report->tainter->taints[kind].wanted);
}

static void signal_ratio(struct metric_family *family, const struct metric_subject *node)
{
	for (size_t i = 0; i < node->report->tainter->reading_count; i++) {
		const struct taint_reading *reading = &node->report->tainter->readings[i];

		if (reading->available)
			family_real(family, LABELS(reading->signal), reading->percent / 100);
	}
}

static void signal_available(struct metric_family *family, const struct metric_subject *node)
{
	for (size_t i = 0; i < node->report->tainter->reading_count; i++)
		family_integer(family, LABELS(node->report->tainter->readings[i].signal),
			       node->report->tainter->readings[i].available);
}

static void lost_events(struct metric_family *family, const struct metric_subject *node)
{
	for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++)
		family_integer(family, LABELS(loss_reason_name(reason)),
			       node->report->snapshot->lost_events[reason]);
}

static void api_healthy(struct metric_family *family, const struct metric_subject *node)
{
	if (node->report->snapshot->clustered)
		family_integer(family, NULL, node->report->api_healthy);
}

static void api_skipped(struct metric_family *family, const struct metric_subject *node)
{
	if (node->report->snapshot->clustered)
		family_integer(family, NULL, total_read(node->report->counters, TOTAL_SKIPPED));
}

static void enforcing(struct metric_family *family, const struct metric_subject *node)
{
	family_integer(family, LABELS("evict"), node->report->evicts);
	family_integer(family, LABELS("taint"), node->report->taints);
	family_integer(family, LABELS("reclaim"), node->report->reclaims);
	family_integer(family, LABELS("contain"), node->report->snapshot->contain != CONTAIN_OFF);
}

static void build_info(struct metric_family *family, const struct metric_subject *node)
{
	(void)node;
	family_integer(family, LABELS(NODETALLY_VERSION), 1);
}

/* clang-format off */
const struct metric_source metric_sources[] = {
	{ SCOPE_POD, .metric = { "pod_info", { "workload", "workload_kind" },
	  "Always 1. A pod that stands alone is its own workload, of the kind Pod." }, pod_info },
	{ SCOPE_POD, FS_INODES, { "pod_inodes", { "fs", "location" },
	  "Live inodes of the pod. Evicting it gives back every location but elsewhere." },
	  pod_amounts },
	{ SCOPE_POD, FS_BYTES, { "pod_bytes", { "fs", "location" },
	  "Disk space of the pod, as du counts it, plus deleted files that are still open." },
	  pod_amounts },
	{ SCOPE_POD, FS_INODES, { "pod_inodes_created_total", { "fs" },
	  "Inodes that the pod's tasks have allocated." }, holder_created },
	{ SCOPE_POD, FS_INODES, { "pod_eviction_rank", { "fs" },
	  "The pod's place by reclaimable inodes, from 1. Protected pods are ranked too." },
	  pod_rank },
	{ SCOPE_POD, .metric = { "pod_cpu_seconds_total", { NULL },
	  "CPU time of the pod, with its nested and ended cgroups." }, holder_cpu },
	{ SCOPE_POD, .metric = { "pod_cpu_wait_seconds_total", { NULL },
	  "Time that the pod's threads were runnable and waited for a CPU, without throttling." },
	  pod_wait },
	{ SCOPE_POD, .metric = { "pod_cpu_throttled_seconds_total", { NULL },
	  "Time that the pod's threads were runnable and held back by a CPU limit." },
	  pod_throttled },
	{ SCOPE_POD, .metric = { "pod_requested", { "resource", "unit" },
	  "What the pod requests, by the scheduler's formula. Absent once it has finished." },
	  pod_requested },
	{ SCOPE_POD, .metric = { "pod_contained", { "fs", "trigger" },
	  "1 while the pod gets no more inodes: as a cause (hard), or at its limit. Else absent." },
	  metric_contained },
	{ SCOPE_POD, .metric = { "pod_creates_refused_total", { "trigger" },
	  "Creates that failed with EDQUOT. It is there, at 0, once the pod has a quota (limit), or "
	  "grows enough to be a cause (hard)." }, metric_refused },
	{ SCOPE_POD, .metric = { "pod_last_refusal_timestamp_seconds", { NULL },
	  "When a create last failed so. Alert on time() minus this, which also sees refusals from "
	  "before the pod's first scrape." }, metric_refusal_time },

	{ SCOPE_CGROUP, FS_INODES, { "cgroup_inodes", { "fs" },
	  "Live inodes that the cgroup and its removed descendants created." },
	  cgroup_amount },
	{ SCOPE_CGROUP, FS_BYTES, { "cgroup_bytes", { "fs" },
	  "Disk space of the files that the cgroup and its removed descendants wrote." },
	  cgroup_amount },
	{ SCOPE_CGROUP, FS_INODES, { "cgroup_inodes_created_total", { "fs" },
	  "Inodes that the cgroup's tasks have allocated." }, holder_created },
	{ SCOPE_CGROUP, .metric = { "cgroup_cpu_seconds_total", { NULL },
	  "CPU time of the cgroup, without its children." }, holder_cpu },
	{ SCOPE_CGROUP, .metric = { "cgroup_contained", { "fs", "trigger" },
	  "1 while the cgroup gets no more inodes. Else absent." }, metric_contained },
	{ SCOPE_CGROUP, .metric = { "cgroup_creates_refused_total", { "trigger" },
	  "Creates that failed with EDQUOT. It is there, at 0, for each cgroup that may be "
	  "contained." }, metric_refused },

	{ SCOPE_VOLUME, FS_INODES, { "volume_inodes", { "fs" },
	  "Live inodes in the volume. Those that a living pod made are also its elsewhere." },
	  volume_amount },
	{ SCOPE_VOLUME, FS_BYTES, { "volume_bytes", { "fs" },
	  "Disk space of the volume. What a living pod wrote is also its elsewhere." },
	  volume_amount },

	{ SCOPE_FS, FS_INODES, { "fs_inodes", { NULL }, "Inodes that the filesystem has in all." },
	  fs_total },
	{ SCOPE_FS, FS_INODES, { "fs_inodes_free", { NULL }, "Free inodes." }, fs_free },
	{ SCOPE_FS, FS_INODES, { "fs_inodes_unattributed", { NULL },
	  "Inodes in use that no pod or cgroup is known to own. Those of images are among them." },
	  fs_unattributed },
	{ SCOPE_FS, FS_INODES, { "image_inodes", { "state" },
	  "Inodes of image layers: in_use by a container, or unused." }, fs_images },
	{ SCOPE_FS, FS_INODES, { "fs_exhaustion_seconds", { NULL },
	  "Time until no inode is free, at the last second's rate. +Inf if use is not rising." },
	  fs_exhaustion },
	{ SCOPE_FS, FS_INODES, { "fs_counted", { "type" },
	  "1 if inodes are counted per owner on this filesystem." }, fs_counted },
	{ SCOPE_FS, FS_INODES, { "fs_inodes_threshold", { "threshold" },
	  "The soft, hard and kubelet thresholds, in free inodes. 0 if off. The kubelet's is its "
	  "highest, or 5% if it has none." },
	  fs_thresholds },
	{ SCOPE_FS, FS_INODES, { "fs_threshold_seconds", { "threshold" },
	  "Time until each threshold is crossed, at the pace of the holders' climbs. 0 once it "
	  "is; +Inf if nothing climbs, or it is off." }, fs_threshold_times },
	{ SCOPE_FS, FS_INODES, { "fs_pressure", { "state" },
	  "1 for the state of inode pressure, if there is any: grace, active or easing." },
	  fs_pressure },
	{ SCOPE_FS, FS_INODES, { "eviction_held", { "reason" },
	  "1 while an inode trigger fires and nobody is evicted, for this reason." },
	  fs_held },

	{ SCOPE_FS, FS_BYTES, { "fs_bytes", { NULL }, "The size of the filesystem." },
	  fs_total },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_available", { NULL },
	  "Free bytes, without those kept for root, as the kubelet counts them." },
	  fs_free },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_unattributed", { NULL },
	  "Bytes in use that no pod or cgroup is known to own. Those of images are among them." },
	  fs_unattributed },
	{ SCOPE_FS, FS_BYTES, { "image_bytes", { "state" },
	  "Disk space of image layers: in_use by a container, or unused." },
	  fs_images },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_exhaustion_seconds", { NULL },
	  "Time until no byte is free, at the last second's rate. +Inf if use is not rising." },
	  fs_exhaustion },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_counted", { "type" },
	  "1 if bytes are counted per owner on this filesystem." }, fs_counted },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_exact", { NULL },
	  "1 while the exact hooks are attached. Without them a count may lag until writeback." },
	  fs_exact },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_threshold", { "threshold" },
	  "The soft, hard and kubelet thresholds, in available bytes. 0 if off. The kubelet's is "
	  "its highest, or the upstream default if it has none." },
	  fs_thresholds },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_threshold_seconds", { "threshold" },
	  "Time until each byte threshold is crossed, at the pace of the holders' climbs. 0 once "
	  "it is; +Inf if nothing climbs, or it is off." }, fs_threshold_times },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_pressure", { "state" },
	  "1 for the state of disk space pressure, if there is any: grace, active or easing." },
	  fs_pressure },
	{ SCOPE_FS, FS_BYTES, { "fs_bytes_pressure_routine", { NULL },
	  "1 while that pressure is only from unused images that the kubelet will remove." },
	  fs_routine },
	{ SCOPE_FS, FS_BYTES, { "disk_eviction_held", { "reason" },
	  "1 while a disk space trigger fires and nobody is evicted, for this reason." },
	  fs_held },

	{ SCOPE_CLIMB, .metric = { "climb_rate", { NULL },
	  "Inodes or bytes gained a second, in the later half of the climb." }, climb_rate },
	{ SCOPE_CLIMB, .metric = { "climb_seconds", { NULL }, "How long the climb has lasted." },
	  climb_time },
	{ SCOPE_CLIMB, .metric = { "climb_threshold_seconds", { NULL },
	  "Time until it takes the filesystem to its first threshold. 0 once that is crossed; +Inf "
	  "for a minor climb, or one that only regains what it had." }, climb_threshold_time },

	{ SCOPE_NODE, FS_INODES, { "run_inodes", { NULL },
	  "Inodes that the host's /run has in all; 0 for no limit. The series of /run are absent "
	  "unless it is a filesystem of its own." }, run_total },
	{ SCOPE_NODE, FS_INODES, { "run_inodes_free", { NULL },
	  "Free inodes in /run." }, run_free },
	{ SCOPE_NODE, FS_BYTES, { "run_bytes", { NULL }, "The size of /run; 0 for no limit." },
	  run_total },
	{ SCOPE_NODE, FS_BYTES, { "run_bytes_available", { NULL }, "Free bytes in /run." },
	  run_free },
	{ SCOPE_NODE, .metric = { "node_cpu_usage_ratio", { NULL },
	  "The share of the online CPUs that was not idle in the last second." }, node_cpu },
	{ SCOPE_NODE, .metric = { "node_requested", { "resource", "unit" },
	  "What the node's unfinished pods request together." }, node_requested },
	{ SCOPE_NODE, .metric = { "node_allocatable", { "resource", "unit" },
	  "What the node offers to pods." }, node_allocatable },
	{ SCOPE_NODE, FS_INODES, { "evictions_total", { "trigger", "result" },
	  "Evictions for inodes decided on. The result is observed for a pod that is not enforced." },
	  evictions },
	{ SCOPE_NODE, FS_BYTES, { "disk_evictions_total", { "trigger", "result" },
	  "Evictions for disk space decided on, with the same results." },
	  evictions },
	{ SCOPE_NODE, .metric = { "images_removed_total", { "result" },
	  "Unused images that the runtime was asked to remove, under --enforce=reclaim." },
	  images_removed },
	{ SCOPE_NODE, .metric = { "decisions_total",
	  { "namespace", "workload", "action", "trigger", "result" },
	  "Decisions, as in the history: evict, contain, hold, reclaim, taint and untaint. A series "
	  "begins at 1, which increase() does not see." }, decisions },
	{ SCOPE_NODE, .metric = { "last_decision_timestamp_seconds",
	  { "namespace", "workload", "action", "trigger", "result" },
	  "When that series of decisions_total last rose. Alert on time() minus this, which sees "
	  "a workload's first eviction too." }, decision_times },
	{ SCOPE_NODE, .metric = { "taint_active", { "key" },
	  "1 while the Node carries the taint." },
	  taints_active },
	{ SCOPE_NODE, .metric = { "taint_wanted", { "key" },
	  "1 while the signals call for the taint, whether or not it is set." },
	  taints_wanted },
	{ SCOPE_NODE, .metric = { "taint_capped", { NULL },
	  "1 while a cap keeps a wanted taint off the Node." }, taint_capped },
	{ SCOPE_NODE, .metric = { "taint_signal_ratio", { "signal" },
	  "The last reading of a taint signal. Absent while it is not available." },
	  signal_ratio },
	{ SCOPE_NODE, .metric = { "taint_signal_available", { "signal" },
	  "0 while a taint signal cannot be read on this node." }, signal_available },
	{ SCOPE_NODE, .metric = { "lost_events_total", { "reason" },
	  "Events that could not be counted." }, lost_events },
	{ SCOPE_NODE, .metric = { "degraded", { NULL },
	  "1 from a loss of events until the counts have been repaired." }, degraded },
	{ SCOPE_NODE, .metric = { "seeded", { NULL },
	  "1 once the pod directories found at start have been walked." }, seeded },
	{ SCOPE_NODE, .metric = { "kernel_memory_bytes", { NULL },
	  "Kernel memory in the BPF maps." },
	  kernel_memory },
	{ SCOPE_NODE, .metric = { "api_healthy", { NULL },
	  "1 while the Node and its pods are listed and watched. Absent when standalone." },
	  api_healthy },
	{ SCOPE_NODE, .metric = { "api_skipped_objects_total", { NULL },
	  "API objects passed over as too large or not decodable. Absent when standalone." },
	  api_skipped },
	{ SCOPE_NODE, .metric = { "enforcing", { "action" }, "1 if --enforce names the action." },
	  enforcing },
	{ SCOPE_NODE, .metric = { "containment_available", { NULL },
	  "1 if the kernel refused the self-test's create, else 0. Only under --enforce=contain." },
	  metric_contain_available },
	{ SCOPE_NODE, .metric = { "build_info", { "version" }, "Always 1." }, build_info },
};
/* clang-format on */

const size_t metric_source_count = ARRAY_SIZE(metric_sources);
