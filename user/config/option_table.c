#include "config/option_table.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "config/endpoint.h"
#include "config/taint_values.h"
#include "config/thresholds.h"

#define AT(field) offsetof(struct options, field)
#define CHOICE	  NULL

/* `doctor` checks what `run` would do, so it takes the same flags. */
#define AGENT	 (FOR_RUN | FOR_DOCTOR)
#define VIEWERS	 (FOR_TOP | FOR_RANK)
#define COUNTERS (AGENT | VIEWERS)

/* clang-format off */
const struct option_spec option_table[] = {
	{ "agent", "HOST:PORT", NULL, parse_agent, AT(agent), ASKING_COMMANDS,
	  .help = "The agent to ask. Unset: the one at 127.0.0.1:9478, or at the config file's "
		  "listen address, and if none is there rank and top count by themselves.",
	  .section = "Display" },
	{ "output", "table|json", "table", CHOICE, AT(output),
	  FOR_RANK | FOR_FIT | TARGET_COMMANDS,
	  .help = "A table for people, or JSON for programs. The JSON of rank is that of "
		  "/v1/rank.",
	  .letter = 'o' },
	{ "rows", "N", "20", parse_count, AT(rows), FOR_RANK,
	  .help = "Pods, and cgroups, to list per filesystem in a table; 0 for all. A pod that "
		  "would be evicted is always listed. With --cluster: nodes, and workloads." },
	{ "since", "DURATION", NULL, parse_age, AT(since_ms), FOR_HISTORY,
	  .help = "Only decisions that were made, or still held, within this time, such as "
		  "30m, 24h or 7d." },
	{ "limit", "N", "1024", parse_count, AT(limit), FOR_HISTORY,
	  .help = "List the newest so many decisions; 0 for all. A summary counts all." },
	{ "summary", NULL, NULL, parse_switch, AT(summary), FOR_HISTORY,
	  .help = "One row for each workload, worst first, in place of the decisions." },
	{ "sort", "inodes|bytes|growth|rate|cpu|wait|name", "inodes", CHOICE, AT(sort), FOR_TOP,
	  .help = "The order at start." },
	{ "interval", "DURATION", NULL, parse_interval, AT(interval_ms), FOR_TOP,
	  .help = "The time between frames. Unset: 1s; with --node 3s; with --cluster 10s, or "
		  "100ms for each node if that is more." },
	{ "frames", "N", NULL, parse_count, AT(frames), FOR_TOP,
	  .help = "Stop after this many. Unset: go on in a terminal, and print one to a pipe.",
	  .letter = 'n' },

	{ "cluster", NULL, NULL, parse_switch, AT(cluster), ASKING_COMMANDS | FOR_CLEANUP,
	  .help = "Every node, through the API server. cleanup then removes the taints and Leases "
		  "of all, and leaves this host's pins alone.",
	  .section = "Scope" },
	{ "node", "NAME", NULL, parse_object_name, AT(node), ASKING_COMMANDS,
	  .help = "Ask this node's agent, through the API server." },
	{ "agent-namespace", "NAME", NULL, parse_object_name, AT(agent_namespace), ASKING_COMMANDS,
	  .help = "Where the agents' pods are, for --cluster and --node. Unset: they are looked "
		  "for.",
	  .environment = "NODETALLY_AGENT_NAMESPACE" },
	{ "filename", "FILE", NULL, parse_text, AT(filename), FOR_FIT,
	  .help = "The manifest: Pods, or workloads with a pod template, in YAML or JSON. "
		  "Write - for standard input. Repeat it for several files.",
	  .letter = 'f', .is_list = true },
	{ "from", "FILE", NULL, parse_text, AT(from), FOR_FIT,
	  .help = "The output of kubectl get nodes,pods -A -o json, in place of a live cluster. "
		  "Write - for standard input." },
	{ "namespace", "NAME", NULL, parse_object_name, AT(namespace),
	  FOR_FIT | TARGET_COMMANDS,
	  .help = "The namespace of a pod or workload that names none. Unset, fit takes that of "
		  "the context, else default.",
	  .letter = 'n' },
	{ "namespace", "NAME", NULL, parse_object_name, AT(namespace), VIEWERS,
	  .help = "With --cluster, list only this namespace's workloads." },
	{ "context", "NAME", NULL, parse_text, AT(context), ASKING_COMMANDS | FOR_CLEANUP | FOR_FIT,
	  .help = "The kubeconfig context to use." },

	{ "config", "FILE", NULL, parse_text, AT(config), AGENT | ASKING_COMMANDS | FOR_CLEANUP,
	  .help = "A YAML file whose keys are the flags of run. Flags win.",
	  .section = "General", .environment = "NODETALLY_CONFIG" },
	{ "listen", "HOST:PORT", "127.0.0.1:9478", parse_listen, AT(listen), AGENT,
	  .help = "Where to serve HTTP. With no host: on every address. Port 0: any free one." },
	{ "remote-pages", "all|monitoring", "all", CHOICE, AT(remote_pages), AGENT,
	  .help = "What to serve beyond loopback. monitoring, which the chart sets, is /metrics, "
		  "/healthz and /readyz." },
	{ "node-name", "NAME", NULL, parse_object_name, AT(node_name), AGENT | FOR_CLEANUP,
	  .help = "The Node that this host is.",
	  .environment = "NODE_NAME" },
	{ "kubeconfig", "FILE", NULL, parse_text, AT(kubeconfig),
	  AGENT | ASKING_COMMANDS | FOR_CLEANUP | FOR_FIT,
	  .help = "Credentials for the API server. Unset: the agent takes its pod's service "
		  "account, or runs standalone; the other commands look where kubectl does." },
	{ "daemonset", "NAME", NULL, parse_object_name, AT(daemonset), AGENT,
	  .help = "The DaemonSet that runs the agent, in its own namespace. If that is gone or "
		  "has left this node, a stopping agent removes its pins and taints." },
	{ "enforce", "ACTIONS", NULL, parse_enforce, AT(enforce), AGENT,
	  .help = "What the agent may do: any of evict, taint, reclaim and contain. Only contain "
		  "works without a cluster. Unset: it reports what it would do and writes nothing to "
		  "the API.",
	  .is_list = true },
	{ "container-runtime-endpoint", "SOCKET", NULL, parse_endpoint, AT(runtime_endpoint), AGENT,
	  .help = "The runtime's CRI socket on the host, as for the kubelet. It is opened only with "
		  "--enforce=reclaim. Unset: the kubelet's, else the usual places of containerd and "
"CRI-O." },
	{ "log-level", "debug|info|warn|error", "info", CHOICE, AT(log_level), AGENT,
	  .help = "The least severe messages to log." },
	{ "log-format", "text|json", "text", CHOICE, AT(log_format), AGENT,
	  .help = "The form of log lines, which go to standard error." },

	{ "host-root", "DIR", "/", parse_path, AT(ledger.host_root), COUNTERS | FOR_CLEANUP,
	  .help = "Where the host's root is mounted. It goes before every other path of this "
		  "section.",
	  .section = "Counting" },
	{ "cgroup-root", "DIR", NULL, parse_optional_path, AT(ledger.cgroup_root),
	  COUNTERS | FOR_CLEANUP,
	  .help = "The cgroup v2 tree. Unset: the one that is mounted." },
	{ "kubelet-dir", "DIR", KUBELET_USUAL_DIR, parse_path, AT(ledger.kubelet_dir), COUNTERS,
	  .help = "The kubelet's root directory. If no kubelet runs in the default one, the agent "
		  "finds its own, and follows it when it starts elsewhere." },
	{ "pod-log-dir", "DIR", POD_LOG_USUAL_DIR, parse_path, AT(ledger.pod_log_dir), COUNTERS,
	  .help = "Where the kubelet keeps the logs of pods. The default gives way to the kubelet's "
		  "podLogsDir." },
	{ "nodefs", "DIR", NULL, parse_optional_path, AT(ledger.nodefs), COUNTERS,
	  .help = "A directory on nodefs. Unset: the kubelet's directory, else /." },
	{ "imagefs", "DIR", NULL, parse_optional_path, AT(ledger.imagefs), COUNTERS,
	  .help = "A directory on imagefs. Unset: where the containers' layers are." },
	{ "pin-dir", "DIR", "/sys/fs/bpf/nodetally", parse_pin_dir, AT(ledger.pin_dir),
	  AGENT | FOR_CLEANUP,
	  .help = "Where maps and programs are pinned, so that counting goes on across "
		  "restarts. bpffs is mounted if need be. The word none pins nothing." },
	{ "max-inodes", "QUANTITY", NULL, parse_inode_limit, AT(ledger.max_inodes), COUNTERS,
	  .help = "The most inodes to track at once. Unset: all, as far as the memory limit allows. "
		  "Memory follows the number in use." },
	{ "count-bytes", NULL, "true", parse_switch, AT(ledger.count_bytes), COUNTERS,
	  .help = "Count bytes as well as inodes. With --count-bytes=false no pod is evicted for "
		  "bytes, and writes run no program." },

	{ "eviction-hard", "THRESHOLDS", FOLLOW_KUBELET, parse_thresholds,
	  AT(eviction.hard), AGENT,
	  .help = "Evict at once below these. The syntax is the kubelet's; signals other than "
		  "inodesFree and available, of nodefs and imagefs, are ignored. A list means only "
		  "what it lists. auto, also as one signal's value: 3 points above the kubelet's "
		  "highest threshold for inodes, and 2 for bytes.",
	  .section = "Eviction", .is_list = true, .pair = '<' },
	{ "eviction-soft", "THRESHOLDS", FOLLOW_KUBELET, parse_thresholds,
	  AT(eviction.soft), AGENT,
	  .help = "Evict once below these for the grace period. An empty value turns them off. "
		  "auto: 7 points above the kubelet's highest threshold for inodes, and none for "
		  "bytes.",
	  .is_list = true, .pair = '<' },
	{ "eviction-soft-grace-period", "PERIODS",
	  "nodefs.inodesFree=2m,imagefs.inodesFree=2m,nodefs.available=2m,imagefs.available=2m",
	  parse_grace_periods, AT(eviction.soft_grace), AGENT,
	  .help = "How long each soft threshold must be met.",
	  .is_list = true, .pair = '=' },
	{ "eviction-minimum-reclaim", "AMOUNTS",
	  "nodefs.inodesFree=2%,imagefs.inodesFree=2%,nodefs.available=2%,imagefs.available=2%",
	  parse_reclaims, AT(eviction.reclaim), AGENT,
	  .help = "How far above a threshold what is free must rise before it is no longer met. "
		  "Also the climb that a workload needs to lose a pod under the hard trigger.",
	  .is_list = true, .pair = '=' },
	{ "eviction-max-pod-grace-period", "SECONDS", "30",
	  parse_integer, AT(eviction.max_pod_grace_s), AGENT,
	  .help = "The most time to stop that a pod gets under the soft and limit triggers. "
		  "Negative: its own." },
	{ "eviction-pressure-transition-period", "DURATION", "5m",
	  parse_duration, AT(eviction.transition_ms), AGENT,
	  .help = "How long a pressure taint stays after no threshold is met." },
	{ "kubelet-inodes-free", "AMOUNT", FOLLOW_KUBELET, parse_kubelet_free,
	  AT(eviction.kubelet_inodes_free), AGENT,
	  .help = "The kubelet's own threshold for inodes, which the agent stays ahead of. auto: "
		  "it is read from the kubelet, and 5% if that fails." },
	{ "eviction-horizon", "DURATION", "5s", parse_duration,
	  AT(eviction.horizon_ms), AGENT,
	  .help = "A victim of the hard trigger that would reach the kubelet's threshold within "
		  "this time is frozen until it is killed. 0 turns that off." },
	{ "min-victim-share", "AMOUNT", "5%", parse_amount,
	  AT(eviction.min_victim_share), AGENT,
	  .help = "The climb that a workload needs to lose a pod under the soft trigger." },
	{ "pod-inode-limit", "QUANTITY", NULL, parse_inode_limit,
	  AT(eviction.pod_limit[FS_INODES]), AGENT,
	  .help = "Evict any pod with more reclaimable inodes. With --enforce=contain it is a quota "
		  "instead: creates fail at the limit. The annotation "
		  "nodetally/inode-limit can set or lower a pod's own limit, never raise it." },
	{ "pod-bytes-limit", "QUANTITY", NULL, parse_bytes_limit,
	  AT(eviction.pod_limit[FS_BYTES]), AGENT,
	  .help = "Evict any pod with more reclaimable bytes, such as 1.5Gi. It is never a quota. "
		  "The annotation is nodetally/bytes-limit." },
	{ "enforce-namespaces", "NAMES", "*", parse_enforced_namespaces,
	  AT(eviction.enforce_namespaces), AGENT,
	  .help = "Evict and contain pods only in these namespaces, and observe the others. An "
		  "empty list means none. It needs a cluster.",
	  .is_list = true, .null_is_empty = true },
	{ "protect-priority", "N", "2000000000", parse_integer,
	  AT(eviction.protect_priority), AGENT,
	  .help = "Never evict a pod of this priority or above. It can still be contained." },
	{ "protect-namespaces", "NAMES", NULL, parse_namespaces, AT(eviction.protect_namespaces),
	  AGENT,
	  .help = "Never evict a pod in one of these namespaces. It can still be contained.",
	  .is_list = true },
	{ "protect-label", "KEY[=VALUE]", NULL, parse_labels, AT(eviction.protect_label), AGENT,
	  .help = "Never evict or contain a pod with this label, or with any one of a list. Only its "
		  "own annotation gives it a quota. It needs a cluster.",
	  .is_list = true, .pair = '=' },
	{ "evict-writers", NULL, NULL, parse_switch, AT(eviction.evict_writers), AGENT,
	  .help = "Also evict a pod that fills a hostPath or other volume. That stops the "
		  "growth but frees nothing. Likewise a pod that keeps others' deleted files open, "
		  "which does free them." },
	{ "evict-daemonsets", NULL, NULL, parse_switch, AT(eviction.evict_daemonsets), AGENT,
	  .help = "Also evict a DaemonSet's pod, for what it has in its own directories. The "
		  "agent and the other protected pods still stay." },
	{ "contain-cgroups", "CGROUPS", NULL, parse_cgroups, AT(contain_cgroups), AGENT,
	  .help = "The cgroups outside pods that may be contained: paths, unit names or shell "
		  "patterns, each with all that is below it. The kubelet, the runtime, logins and the "
		  "agent never are.",
	  .is_list = true },

	{ "taint-high", "RULES", "cpu.usage>70%", parse_taint_rules, AT(taint.high), AGENT,
	  .help = "Set overutilized when any of these holds. Signals: cpu.usage, cpu.pressure, "
		  "memory.usage and requests.NAME. An empty value turns the level off.",
	  .section = "Taints", .is_list = true, .pair = '>' },
	{ "taint-severe", "RULES", "cpu.usage>95%", parse_taint_rules, AT(taint.severe), AGENT,
	  .help = "Likewise for overutilized-severe.",
	  .is_list = true, .pair = '>' },
	{ "taint-after", "DURATION", "1m", parse_duration, AT(taint.after_ms), AGENT,
	  .help = "How long a signal must stay over its threshold." },
	{ "taint-clear-after", "DURATION", "2m", parse_duration, AT(taint.clear_after_ms), AGENT,
	  .help = "How long it must stay under the threshold less the margin." },
	{ "taint-margin", "POINTS", "10", parse_taint_margin, AT(taint.margin), AGENT,
	  .help = "That margin, in percentage points." },
	{ "taint-prefix", "PREFIX", "nodetally/", parse_taint_prefix, AT(taint.prefix),
	  AGENT | FOR_CLEANUP,
	  .help = "What every taint's key starts with. No other taint is touched." },
	{ "max-tainted", "AMOUNT", "33%", parse_taint_cap, AT(taint.cap), AGENT,
	  .help = "How many nodes may carry the load taints at once: a count, or a share "
		  "rounded up." },
	{ "pool-label", "KEY", NULL, parse_label_key, AT(taint.pool_label), AGENT,
	  .help = "The Node label that names its pool, of which at most a third in a zone carry the load taints. "
		  "Unset: the label of a known provider, else nodes with the same labels are a pool." },
	{ "lease-namespace", "NAME", NULL, parse_object_name, AT(lease_namespace),
	  AGENT | FOR_CLEANUP,
	  .help = "Where the Leases behind those caps are. Unset: the agent's own namespace, else "
		  "default; cleanup looks in all." },
};
/* clang-format on */

const size_t option_count = ARRAY_SIZE(option_table);

bool option_is_key(const struct option_spec *spec)
{
	return (spec->commands & FOR_RUN) && spec->offset != AT(config);
}

int option_apply(const struct option_spec *spec, const char *text, struct options *options,
		 struct error *error)
{
	void *field = (char *)options + spec->offset;

	text = arena_strdup(&options->arena, text);
	return spec->parse ? spec->parse(text, field, error)
			   : parse_choice(spec->value, text, field, error);
}

/* Case and separators are left out, so that evictionHard is nearest to eviction-hard. */
static char *bare_name(const char *name)
{
	char *bare = xstrndup(name, 100), *end = bare;

	for (const char *letter = bare; *letter; letter++)
		if (*letter != '-' && *letter != '_')
			*end++ = (char)tolower((unsigned char)*letter);
	*end = '\0';
	return bare;
}

const struct option_spec *option_nearest(const char *name, unsigned commands, size_t *distance)
{
	AUTO(free_memory) char *wanted = bare_name(name);
	const struct option_spec *nearest = option_table;

	*distance = SIZE_MAX;
	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++) {
		AUTO(free_memory) char *candidate = bare_name(spec->name);
		size_t apart = text_distance(wanted, candidate);

		/* A name that was cut short is nearer than its missing letters suggest. */
		if (strlen(wanted) >= 4 && skip_prefix(candidate, wanted))
			apart = MIN(apart, 2);
		if ((spec->commands & commands) && apart < *distance) {
			*distance = apart;
			nearest = spec;
		}
	}
	return nearest;
}
