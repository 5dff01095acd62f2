#include "kube/credentials.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"

int credentials_in_cluster(const char *directory, struct credentials **out, struct error *error)
{
	const char *host = env_or_null("KUBERNETES_SERVICE_HOST");
	const char *port = env_or_null("KUBERNETES_SERVICE_PORT");
	AUTO(free_memory) char *token_file = xasprintf("%s/token", directory);
	AUTO(free_memory) char *namespace_file = xasprintf("%s/namespace", directory);
	AUTO(buffer_free) struct buffer namespace = { 0 };
	struct credentials *credentials;
	bool ipv6;

	if (!host || !port)
		return error_set(error, -ENODEV, "not running in a pod; pass --kubeconfig");
	if (access(token_file, R_OK) < 0)
		return error_set(
			error, errno == ENOENT ? -ENODEV : -errno,
			"cannot read %s: %s; mount the service account's token, or pass --kubeconfig",
			token_file, strerror(errno));

	ipv6 = strchr(host, ':');
	credentials = xcalloc(1, sizeof(*credentials));
	credentials->source = xstrdup("in-cluster service account");
	credentials->server =
		xasprintf("https://%s%s%s:%s", ipv6 ? "[" : "", host, ipv6 ? "]" : "", port);
	credentials->ca_file = xasprintf("%s/ca.crt", directory);
	credentials->token_file = TAKE(token_file);
	if (buffer_read_file(&namespace, namespace_file, 256) == 0 && namespace.length)
		credentials->namespace = xstrndup(namespace.data, strcspn(namespace.data, " \r\n"));
	*out = credentials;
	return 0;
}

static void free_list(char **list)
{
	for (char **item = list; item && *item; item++)
		free(*item);
	free(list);
}

void credentials_free(struct credentials *credentials)
{
	if (!credentials)
		return;
	if (credentials->exec) {
		free_list(credentials->exec->argv);
		free_list(credentials->exec->env);
		free(credentials->exec->api_version);
		free(credentials->exec->install_hint);
		free(credentials->exec);
	}
	free(credentials->source);
	free(credentials->server);
	free(credentials->tls_server_name);
	free(credentials->proxy_url);
	free(credentials->namespace);
	free(credentials->ca_file);
	free(credentials->ca_data);
	free(credentials->token);
	free(credentials->token_file);
	free(credentials->username);
	free(credentials->password);
	free(credentials->as_user);
	free(credentials->as_uid);
	free_list(credentials->as_groups);
	json_decref(credentials->as_extra);
	free(credentials->cert_file);
	free(credentials->cert_data);
	free(credentials->key_file);
	free(credentials->key_data);
	free(credentials);
}
