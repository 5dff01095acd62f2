#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "fit/cluster_fetch.h"
#include "fit/dump.h"
#include "fit/fit_report.h"
#include "fit/manifest.h"

static const char about[] =
	"Says on which nodes a pod can land, and why not on the others. It reads the\n"
	"cluster that kubectl would use, or a saved copy, and changes nothing. The exit\n"
	"status is 1 if a workload of the manifest fits nowhere.";

static int check_flags(const struct options *options, struct error *error)
{
	if (!options->filename)
		return error_set(error, -EINVAL,
				 "no manifest given; write -f FILE, or -f - for standard input");
	if (options->from && (options->kubeconfig || options->context))
		return error_set(error, -EINVAL,
				 "--from stands in for a live cluster; drop it, or --%s",
				 options->kubeconfig ? "kubeconfig" : "context");
	return 0;
}

static int read_file(const struct options *options, const char *path, struct yaml_file **file,
		     struct error *error)
{
	if (options->from && streq(options->from, "-") && streq(path, "-"))
		return error_set(error, -EINVAL,
				 "-f and --from cannot both read standard input; give one a file");
	return yaml_file_read(path, YAML_KUBECTL, file, error);
}

/* Commas separate files, as for kubectl, unless the whole is a file's name. */
static int read_manifest(const struct options *options, struct manifest *manifest,
			 struct error *error)
{
	AUTO(free_memory) char *list = xstrdup(options->filename);
	AUTO(free_memory) struct yaml_file **files = NULL;
	const char *separators = access(list, F_OK) == 0 ? "" : ",";
	size_t count = 0;
	int r = 0;

	for (char *rest = list, *path; r == 0 && (path = strsep(&rest, separators));)
		r = read_file(options, path, APPEND(files, count), error);
	r = r
		    ?: manifest_from_files((const struct yaml_file *const *)files, count, manifest,
					   error);
	for (size_t i = 0; i < count; i++)
		yaml_file_free(&files[i]);
	for (size_t i = 0; i < manifest->warnings.count; i++) {
		AUTO(free_memory) char *text = text_to_printable(manifest->warnings.items[i]);

		fprintf(stderr, "nodetally: warning: %s\n", text);
	}
	return r;
}

static int read_saved(const char *path, struct cluster *cluster, struct error *error)
{
	AUTO(close_file) FILE *file = NULL;

	if (streq(path, "-"))
		return dump_read(stdin, "standard input", cluster, error);
	file = fopen(path, "re");
	if (!file)
		return error_set(error, -errno, "cannot read %s: %s", path, strerror(errno));
	return dump_read(file, path, cluster, error);
}

/* `*namespace` is that of the context, if it has one. */
static int read_live(const struct options *options, struct cluster *cluster, char **namespace,
		     struct error *error)
{
	struct kube_client *client;
	int status = kube_open_for_cli(options->kubeconfig, options->context, &client, error);

	if (status < 0)
		return status;
	if (kube_credentials(client)->namespace)
		*namespace = xstrdup(kube_credentials(client)->namespace);
	status = cluster_fetch(client, cluster, error);
	kube_close(client);
	return status;
}

/* Each workload is judged alone, against the cluster as it is. */
static bool report(const struct options *options, const struct incoming_pod *pod,
		   const struct cluster *cluster, const char *context_namespace)
{
	const char *namespace = *pod->namespace ? pod->namespace : options->namespace;
	AUTO(diagnosis_free) struct diagnosis diagnosis = {
		.pod = pod,
		.admission = &cluster->admission,
		.namespace = namespace ?: context_namespace ?: "default",
		.namespace_assumed = !namespace,
		.one_namespace = cluster->one_namespace,
	};

	diagnosis_begin(&diagnosis);
	for (const struct node_info *entry = cluster->entries; entry; entry = entry->hh.next)
		diagnosis_add(&diagnosis, &entry->node, &entry->occupancy);
	if (options->output == OUTPUT_JSON)
		return fit_report_json(stdout, &diagnosis, cluster) > 0;
	return fit_report_table(stdout, &diagnosis, cluster) > 0;
}

int cmd_fit(int argc, char **argv)
{
	AUTO(options_free) struct options options = { 0 };
	AUTO(manifest_free) struct manifest manifest = { 0 };
	AUTO(cluster_free) struct cluster cluster = { 0 };
	AUTO(free_memory) char *namespace = NULL;
	bool all_fit = true;
	struct error error;
	int status = flags_read(FOR_FIT, about, argc, argv, &options);

	if (status >= 0)
		return status;
	/* The manifest first: a slip in it should not cost a list of the whole cluster. */
	status = check_flags(&options, &error) ?: read_manifest(&options, &manifest, &error);
	if (status == 0)
		status = options.from ? read_saved(options.from, &cluster, &error)
				      : read_live(&options, &cluster, &namespace, &error);
	if (status < 0)
		return cli_fail("%s", error.text);
	for (size_t i = 0; i < manifest.count; i++) {
		fputs(i && options.output != OUTPUT_JSON ? "\n" : "", stdout);
		all_fit &= report(&options, &manifest.pods[i], &cluster, namespace);
	}
	return all_fit ? EXIT_OK : EXIT_NO;
}
