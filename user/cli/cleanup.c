#include <errno.h>
#include <stdio.h>

#include "act/untaint.h"
#include "base/cleanup.h"
#include "cli/commands.h"
#include "host/freezer.h"
#include "host/paths.h"
#include "kernel/cap_maps.h"

static bool has_caps(const struct ledger_config *config)
{
	AUTO(free_memory) char *path = path_on_host(config->host_root, config->pin_dir);

	return cap_maps_in_force(&(struct pins){ .path = path });
}

static int remove_pins(const struct options *options, struct error *error)
{
	const struct ledger_config *config = &options->ledger;
	bool had_caps;
	int r;

	if (!config->pin_dir)
		return 0;
	had_caps = has_caps(config);
	r = ledger_remove_pins(config->host_root, config->pin_dir, error);
	if (had_caps && (r == 0 || r == -EBUSY))
		printf("Ended all containment and inode quotas on this host.%s\n",
		       r == 0 ? "" : " Unless its agent is hung, they are back within a second.");
	fflush(stdout); /* before the error */
	if (r == 0)
		printf("Nothing is pinned in %s now.\n", config->pin_dir);
	return r;
}

static int thaw_pods(const struct ledger_config *config, struct error *error)
{
	int thawed = cgroups_thaw_all(config->host_root, config->cgroup_root, error);

	if (thawed > 0)
		printf("Thawed %d containers that an agent left frozen.\n", thawed);
	/* Without a cgroup v2 tree, no agent has run here. */
	return thawed == -ENOENT && !config->cgroup_root ? 0 : MIN(thawed, 0);
}

static int remove_taints(const struct options *options, struct error *error)
{
	const struct untaint_scope scope = {
		.prefix = options->taint.prefix,
		.node_name = options->cluster ? NULL : options->node_name,
		.lease_namespace = options->lease_namespace,
	};
	struct untaint_result removed = { 0 };
	struct kube_client *client;
	int r = kube_open_for_cli(options->kubeconfig, options->context, &client, error);

	if (r < 0)
		return r;
	r = untaint(client, &scope, &removed, error);
	if (r == 0 || removed.nodes || removed.leases)
		printf("Removed the taints of %zu node%s, and %zu Lease%s.\n", removed.nodes,
		       removed.nodes == 1 ? "" : "s", removed.leases,
		       removed.leases == 1 ? "" : "s");
	kube_close(client);
	return r;
}

static int clean_host(const struct options *options, struct error *error)
{
	int r;

	if (!options->node_name && (options->kubeconfig || options->context))
		return error_set(
			error, -EINVAL,
			"there are credentials but no node; give --node-name, or --cluster for all");

	/* First, because it fails while an agent runs, and that agent would taint again. */
	r = remove_pins(options, error) ?: thaw_pods(&options->ledger, error);
	if (r < 0)
		return r;
	if (options->node_name)
		return remove_taints(options, error);
	puts("Taints and Leases were left alone; --node-name or --cluster removes them.");
	return 0;
}

int cmd_cleanup(struct options *options, struct error *error)
{
	int r = options->cluster ? remove_taints(options, error) : clean_host(options, error);

	return r < 0 ? r : EXIT_OK;
}
