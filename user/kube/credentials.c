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
	struct credentials *c;
	bool ipv6;

	if (!host || !port)
		return error_set(error, -ENODEV, "not running in a pod; pass --kubeconfig");
	if (access(token_file, R_OK) < 0)
		return error_set(
			error, errno == ENOENT ? -ENODEV : -errno,
			"cannot read %s: %s; mount the service account's token, or pass --kubeconfig",
			token_file, strerror(errno));

	ipv6 = strchr(host, ':');
	c = xcalloc(1, sizeof(*c));
	c->source = "in-cluster service account";
	c->server = arena_printf(&c->arena, ipv6 ? "https://[%s]:%s" : "https://%s:%s", host, port);
	c->ca_file = arena_printf(&c->arena, "%s/ca.crt", directory);
	c->token_file = arena_strdup(&c->arena, token_file);
	if (buffer_read_file(&namespace, namespace_file, 256) == 0 && namespace.length)
		c->namespace = arena_printf(&c->arena, "%.*s",
					    (int)strcspn(namespace.data, " \r\n"), namespace.data);
	*out = c;
	return 0;
}

void credentials_free(struct credentials *credentials)
{
	if (!credentials)
		return;
	arena_free(&credentials->arena);
	json_decref(credentials->as_extra);
	free(credentials);
}
