#include "kube/kubeconfig.h"

#include <errno.h>
#include <libgen.h>
#include <openssl/evp.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/yaml.h"

/* Reading goes on past a fault, and the first one is reported. */
struct kubeconfig {
	struct yaml_file **files;
	size_t file_count;
	struct arena *arena; /* of the credentials */
	struct error *error;
	int r;
};

/* The settings of one named cluster, user or context, and the file that they came from. */
struct kubeconfig_entry {
	struct kubeconfig *config;
	const struct yaml_file *file;
	json_t *body; /* NULL if there is no such entry */
};

static void kubeconfig_free(struct kubeconfig *config)
{
	for (size_t i = 0; i < config->file_count; i++)
		yaml_file_free(&config->files[i]);
	free(config->files);
}

static json_t *root_of(const struct yaml_file *file)
{
	return json_array_get(yaml_file_documents(file), 0);
}

/* NULL for a missing or empty value, which kubectl takes as unset. */
static char *text_at(const struct kubeconfig *config, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	char *text = arena_take(config->arena, value ? yaml_to_text(value) : NULL);

	return text && *text ? text : NULL;
}

static void refuse(const struct kubeconfig_entry *entry, const char *key, const char *why)
{
	if (entry->config->r == 0)
		entry->config->r =
			yaml_error(entry->file, yaml_key_line(entry->file, entry->body, key),
				   entry->config->error, "%s %s", key, why);
}

/* `kind` is "cluster", "user" or "context". */
static struct kubeconfig_entry find_entry(struct kubeconfig *config, const char *kind,
					  const char *name)
{
	AUTO(free_memory) char *list_key = xasprintf("%ss", kind);
	struct kubeconfig_entry entry = { .config = config };

	for (size_t i = 0; i < config->file_count && !entry.body; i++) {
		json_t *list = json_object_get(root_of(config->files[i]), list_key), *item;
		size_t index;

		entry.file = config->files[i];
		json_array_foreach(list, index, item) {
			AUTO(free_memory) char *found = yaml_to_text(json_object_get(item, "name"));
			json_t *body = json_object_get(item, kind);

			if (!found || !streq(found, name))
				continue;
			if (entry.body)
				refuse(&(struct kubeconfig_entry){ config, entry.file, item },
				       "name", "is that of an earlier entry; remove or rename one");
			/* With no settings, the item stands in so that errors have a line. */
			entry.body = json_is_object(body) ? body : item;
		}
	}
	if (!entry.body && config->r == 0)
		config->r = error_set(config->error, -EINVAL,
				      "%s%s has no %s named \"%s\"; see `kubectl config view`",
				      yaml_file_name(config->files[0]),
				      config->file_count > 1 ? ", merged with the rest," : "", kind,
				      name);
	return entry;
}

static char *read_text(const struct kubeconfig_entry *entry, const char *key)
{
	const json_t *value = json_object_get(entry->body, key);

	if (json_is_object(value) || json_is_array(value))
		refuse(entry, key, "must be a string");
	return text_at(entry->config, entry->body, key);
}

/* A relative path starts from the directory of its kubeconfig. */
static char *read_path(const struct kubeconfig_entry *entry, const char *key)
{
	char *path = read_text(entry, key);
	AUTO(free_memory) char *file = xstrdup(yaml_file_name(entry->file));
	AUTO(free_memory) char *cwd = get_current_dir_name();

	if (!path || path[0] == '/')
		return path;
	if (file[0] == '/' || !cwd)
		return arena_printf(entry->config->arena, "%s/%s", dirname(file), path);
	return arena_printf(entry->config->arena, "%s/%s/%s", cwd, dirname(file), path);
}

static char *read_pem(const struct kubeconfig_entry *entry, const char *key)
{
	char *text = read_text(entry, key);
	EVP_ENCODE_CTX *decoder;
	unsigned char *pem;
	int size = 0;

	if (!text)
		return NULL;
	pem = arena_alloc(entry->config->arena, strlen(text) + 1);
	decoder = EVP_ENCODE_CTX_new(); /* unlike EVP_DecodeBlock(), it takes line breaks */
	/* OpenSSL takes a dash for the end, and would drop the rest without a word. */
	if (!decoder || strchr(text, '-') ||
	    EVP_DecodeUpdate(decoder, pem, &size, (unsigned char *)text, (int)strlen(text)) < 0 ||
	    EVP_DecodeFinal(decoder, pem + size, &size) < 0 || !strstr((char *)pem, "-----BEGIN"))
		refuse(entry, key, "is not PEM text in base64");
	EVP_ENCODE_CTX_free(decoder);
	return (char *)pem;
}

static bool read_flag(const struct kubeconfig_entry *entry, const char *key)
{
	const json_t *value = json_object_get(entry->body, key);
	bool flag = false;

	if (value && !json_is_null(value) && yaml_to_bool(value, &flag) < 0)
		refuse(entry, key, "must be true or false");
	return flag;
}

/* A list that ends with NULL: `first`, if there is one, then the strings at `key`. */
static char **read_list(const struct kubeconfig_entry *entry, const char *key, char *first)
{
	json_t *array = json_object_get(entry->body, key), *item;
	struct arena *arena = entry->config->arena;
	char **list = arena_alloc(arena, (json_array_size(array) + 2) * sizeof(*list)),
	     **next = list;
	size_t index;

	if (first)
		*next++ = first;
	if (array && !json_is_null(array) && !json_is_array(array))
		refuse(entry, key, "must be a list");
	json_array_foreach(array, index, item) {
		*next = arena_take(arena, yaml_to_text(item));
		if (*next)
			next++;
		else
			refuse(entry, key, "must hold only strings");
	}
	return list;
}

static void read_cluster(const struct kubeconfig_entry *cluster, struct credentials *c)
{
	char *server = read_text(cluster, "server");

	c->tls_server_name = read_text(cluster, "tls-server-name");
	c->proxy_url = read_text(cluster, "proxy-url");
	c->ca_file = read_path(cluster, "certificate-authority");
	c->ca_data = read_pem(cluster, "certificate-authority-data");
	c->insecure = read_flag(cluster, "insecure-skip-tls-verify");
	if (!server)
		refuse(cluster, "server", "is missing from the cluster");
	if (c->insecure && (c->ca_file || c->ca_data))
		refuse(cluster, "insecure-skip-tls-verify",
		       "contradicts the certificate authority; remove one of them");
	/* kubectl takes a bare HOST:PORT for plain HTTP, which is how `kubectl proxy` serves. */
	if (server && !strstr(server, "://") && !c->insecure && !c->ca_file && !c->ca_data)
		server = arena_printf(&c->arena, "http://%s", server);
	c->server = server;
}

/* What a plugin with provideClusterInfo is told. */
static json_t *cluster_info(const struct kubeconfig_entry *cluster, const struct credentials *c)
{
	char *ca = text_at(cluster->config, cluster->body, "certificate-authority-data");
	json_t *extensions = json_object_get(cluster->body, "extensions"), *item, *config = NULL;
	size_t index;

	json_array_foreach(extensions, index, item) {
		if (streq(member_text(item, "name"), "client.authentication.k8s.io/exec"))
			config = json_object_get(item, "extension");
	}
	return json_pack("{s:s, s:s*, s:s*, s:s*, s:b, s:O*}", "server", c->server,
			 "tls-server-name", c->tls_server_name, "proxy-url", c->proxy_url,
			 "certificate-authority-data", ca, "insecure-skip-tls-verify", c->insecure,
			 "config", config);
}

static char **read_exec_env(const struct kubeconfig_entry *exec,
			    const struct kubeconfig_entry *cluster, const struct credentials *c)
{
	json_t *env = json_object_get(exec->body, "env"), *item;
	char **list = arena_alloc(exec->config->arena, (json_array_size(env) + 2) * sizeof(*list));
	json_auto_t *info = json_pack(
		"{s:s, s:s, s:{s:b, s:o*}}", "kind", "ExecCredential", "apiVersion",
		c->exec->api_version, "spec", "interactive", c->exec->interactive, "cluster",
		read_flag(exec, "provideClusterInfo") ? cluster_info(cluster, c) : NULL);
	AUTO(free_memory) char *info_text = json_dumps(info, JSON_COMPACT);
	size_t index;

	json_array_foreach(env, index, item) {
		char *name = text_at(exec->config, item, "name");
		char *value = text_at(exec->config, item, "value");

		if (!name)
			refuse(exec, "env", "has an entry with no name");
		list[index] = arena_printf(exec->config->arena, "%s=%s", name ?: "", value ?: "");
	}
	list[index] =
		arena_printf(exec->config->arena, "KUBERNETES_EXEC_INFO=%s", info_text ?: "{}");
	return list;
}

static void read_exec(const struct kubeconfig_entry *exec, const struct kubeconfig_entry *cluster,
		      struct credentials *c)
{
	const char *mode = member_text(exec->body, "interactiveMode");
	/* A bare name is looked up in $PATH. */
	char *command = strchr(member_text(exec->body, "command"), '/')
				? read_path(exec, "command")
				: text_at(exec->config, exec->body, "command");
	struct exec_plugin *plugin = c->exec = arena_alloc(&c->arena, sizeof(*plugin));

	plugin->api_version = text_at(exec->config, exec->body, "apiVersion");
	plugin->install_hint = text_at(exec->config, exec->body, "installHint");
	plugin->interactive = !streq(mode, "Never") && isatty(STDIN_FILENO);
	if (!command)
		refuse(exec, "command", "is missing from exec");
	if (!plugin->api_version)
		refuse(exec, "apiVersion", "is missing from exec");
	if (streq(mode, "Always") && !plugin->interactive)
		refuse(exec, "interactiveMode", "is Always, but standard input is not a terminal");
	plugin->argv = read_list(exec, "args", command);
	if (exec->config->r == 0)
		plugin->env = read_exec_env(exec, cluster, c);
}

static json_t *read_extra(const struct kubeconfig_entry *user)
{
	json_t *extra = json_object_get(user->body, "as-user-extra"), *values, *value;
	bool is_valid = !extra || json_is_null(extra) || json_is_object(extra);
	const char *key;
	size_t i;

	json_object_foreach(extra, key, values) {
		is_valid &= json_is_array(values) || json_is_null(values);
		json_array_foreach(values, i, value)
			is_valid &= json_is_string(value);
	}
	if (!is_valid)
		refuse(user, "as-user-extra", "must map each key to a list of texts");
	return json_deep_copy(extra);
}

static void read_user(const struct kubeconfig_entry *user, const struct kubeconfig_entry *cluster,
		      struct credentials *c)
{
	const struct kubeconfig_entry exec = { user->config, user->file,
					       json_object_get(user->body, "exec") };
	const json_t *provider = json_object_get(user->body, "auth-provider");

	c->token = read_text(user, "token");
	c->token_file = read_path(user, "tokenFile");
	c->username = read_text(user, "username");
	c->password = read_text(user, "password");
	c->as_user = read_text(user, "as");
	c->as_uid = read_text(user, "as-uid");
	c->as_groups = read_list(user, "as-groups", NULL);
	c->as_extra = read_extra(user);
	c->cert_file = read_path(user, "client-certificate");
	c->cert_data = read_pem(user, "client-certificate-data");
	if (c->cert_file || c->cert_data) {
		c->key_file = read_path(user, "client-key");
		c->key_data = read_pem(user, "client-key-data");
		if (!c->key_file && !c->key_data)
			refuse(user, "client-key", "is missing beside the client certificate");
	}
	/* Fixed credentials come before a plugin. */
	if (c->token || c->token_file || c->username || c->cert_file || c->cert_data)
		return;
	if (json_is_object(provider)) {
		c->token = text_at(user->config, json_object_get(provider, "config"), "id-token");
		if (!c->token)
			refuse(user, "auth-provider",
			       "has no id-token and cannot be run; use an exec plugin");
	}
	if (json_is_object(exec.body))
		read_exec(&exec, cluster, c);
}

static void read_context(struct kubeconfig *config, const char *name, struct credentials *c)
{
	struct kubeconfig_entry context = find_entry(config, "context", name), cluster, user;
	char *cluster_name = text_at(config, context.body, "cluster");
	char *user_name = text_at(config, context.body, "user");

	c->source = arena_printf(&c->arena, "context %s of %s", name, yaml_file_name(context.file));
	c->namespace = text_at(config, context.body, "namespace");
	if (!cluster_name) {
		refuse(&context, "cluster", "is missing from the context");
		return;
	}
	cluster = find_entry(config, "cluster", cluster_name);
	read_cluster(&cluster, c);
	/* Over plain HTTP nothing of the user is sent, so kubectl does not miss one. */
	if (!c->server || !user_name || skip_prefix(c->server, "http://"))
		return;
	user = find_entry(config, "user", user_name);
	read_user(&user, &cluster, c);
}

static void credentials_drop(struct credentials **credentials)
{
	credentials_free(*credentials);
}

int kubeconfig_load(const char *const *paths, size_t count, const char *context,
		    struct credentials **out, struct error *error)
{
	AUTO(credentials_drop) struct credentials *c = xcalloc(1, sizeof(*c));
	AUTO(kubeconfig_free) struct kubeconfig config = { .arena = &c->arena, .error = error };
	const char *name = context && *context ? context : NULL;

	for (size_t i = 0; i < count; i++) {
		struct yaml_file *file;
		int r = yaml_file_read(paths[i], YAML_KUBECTL, &file, error);

		if (r < 0)
			return r;
		*APPEND(config.files, config.file_count) = file;
		if (root_of(file) && !json_is_object(root_of(file)))
			return yaml_error(file, 1, error, "this is not a kubeconfig");
		if (!name)
			name = text_at(&config, root_of(file), "current-context");
	}
	if (!name)
		return error_set(
			error, -ENODEV,
			"%s has no current-context; set one with `kubectl config use-context`",
			paths[0]);

	read_context(&config, name, c);
	if (config.r == 0)
		*out = TAKE(c);
	return config.r;
}

/* Files that do not exist are passed over, as kubectl does. */
static int from_search_path(const char *context, struct credentials **out, struct error *error)
{
	const char *variable = env_or_null("KUBECONFIG");
	AUTO(free_memory)
	char *list =
		variable ? xstrdup(variable) : xasprintf("%s/.kube/config", getenv("HOME") ?: "");
	AUTO(free_memory) const char **paths = NULL;
	size_t count = 0;

	for (char *rest = list, *path; (path = strsep(&rest, variable ? ":" : ""));)
		if (*path && (access(path, F_OK) == 0 || errno != ENOENT))
			*APPEND(paths, count) = path;
	if (count == 0)
		return error_set(error, -ENODEV,
				 "no kubeconfig at %s; pass --kubeconfig or set $KUBECONFIG",
				 variable ? variable : list);
	return kubeconfig_load(paths, count, context, out, error);
}

int credentials_for_cli(const char *kubeconfig, const char *context, struct credentials **out,
			struct error *error)
{
	struct error ignored;
	int r;

	if (kubeconfig) {
		r = kubeconfig_load(&kubeconfig, 1, context, out, error);
		/* Whoever names a file expects a cluster, and must not end up standalone. */
		return r == -ENODEV ? -EINVAL : r;
	}
	r = from_search_path(context, out, error);
	if (r == -ENODEV && !context &&
	    credentials_in_cluster(SERVICE_ACCOUNT_DIR, out, &ignored) == 0)
		return 0;
	return r;
}

int credentials_for_agent(const char *kubeconfig, struct credentials **out, struct error *error)
{
	if (kubeconfig)
		return credentials_for_cli(kubeconfig, NULL, out, error);
	return credentials_in_cluster(SERVICE_ACCOUNT_DIR, out, error);
}
