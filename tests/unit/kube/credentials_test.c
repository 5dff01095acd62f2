/* Finding the cluster as kubectl does. The mock only lends its directory. */
#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "kube/kubeconfig.h"
#include "mock.h"

#define CONTEXT	      "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
#define CLUSTER(more) "clusters:\n- name: c\n  cluster:\n    server: https://c.test\n" more
#define USER(body)    "users:\n- name: u\n  user:\n" body
#define PEM_BASE64    "LS0tLS1CRUdJTiB4Cg==" /* "-----BEGIN x\n" */

static void drop(struct credentials **credentials)
{
	credentials_free(*credentials);
}

static struct credentials *load(const char *path, const char *context)
{
	struct credentials *credentials = NULL;
	struct error error;

	if (credentials_for_cli(path, context, &credentials, &error) < 0)
		fail_msg("%s", error.text);
	return credentials;
}

static void assert_in_directory(const struct mock *mock, const char *path, const char *name)
{
	AUTO(free_memory) char *want = xasprintf("%s/%s", mock->directory, name);

	assert_string_equal(path, want);
}

static void the_first_file_to_define_a_name_wins(void **state)
{
	struct mock *mock = *state;
	AUTO(free_memory) char *sub = xasprintf("%s/sub", mock->directory);
	AUTO(free_memory) char *list = NULL;
	AUTO(drop) struct credentials *current = NULL;
	AUTO(drop) struct credentials *other = NULL;

	assert_int_equal(mkdir(sub, 0700), 0);
	list = xasprintf(
		"%s/missing:%s::%s:%s", sub, mock_write(mock, "empty", ""),
		mock_write(mock, "a", "current-context: x\r\n" USER("    tokenFile: t\n")),
		mock_write(mock, "sub/b",
			   "current-context: y\ncontexts:\n"
			   "- {name: x, context: {cluster: c, user: u, namespace: 123}}\n"
			   "- {name: y, context: {cluster: c}}\n" USER("    token: loses\n")
				   CLUSTER("    certificate-authority: ca.crt\n")));
	setenv("KUBECONFIG", list, 1);
	current = load(NULL, NULL);
	other = load(NULL, "y");
	unsetenv("KUBECONFIG");

	assert_string_equal(current->server, "https://c.test");
	assert_string_equal(current->namespace, "123");
	assert_null(current->token);
	assert_in_directory(mock, current->token_file, "t");
	assert_in_directory(mock, current->ca_file, "sub/ca.crt");
	assert_null(other->token_file);
}

static void embedded_data_and_connection_settings_are_read(void **state)
{
	static const char text[] =
		CONTEXT "clusters:\n- name: c\n  cluster:\n    server: https://c.test\n"
			"    tls-server-name: inner\n    proxy-url: socks5://p.test\n"
			"    certificate-authority-data: |\n      LS0tLS1CRU\n      dJTiB4Cg==\n"
			"users:\n- name: u\n  user:\n    client-certificate-data: " PEM_BASE64 "\n"
			"    client-key: /k\n    as: bob\n    as-groups: [g]\n"
			"    exec: {command: unused}\n";
	AUTO(drop) struct credentials *c = load(mock_write(*state, "config", text), NULL);

	assert_string_equal(c->ca_data, "-----BEGIN x\n");
	assert_string_equal(c->cert_data, "-----BEGIN x\n");
	assert_string_equal(c->key_file, "/k");
	assert_string_equal(c->tls_server_name, "inner");
	assert_string_equal(c->proxy_url, "socks5://p.test");
	assert_string_equal(c->as_groups[0], "g");
	assert_null(c->exec);
}

static void an_exec_plugin_is_read(void **state)
{
	static const char text[] = CONTEXT CLUSTER("")
		USER("    exec: {apiVersion: v1, command: ./login, args: [--port, 80],\n"
		     "      env: [{name: A, value: b}], provideClusterInfo: true,\n"
		     "      interactiveMode: Never}\n");
	AUTO(drop) struct credentials *c = load(mock_write(*state, "config", text), NULL);

	assert_in_directory(*state, c->exec->argv[0], "./login");
	assert_string_equal(c->exec->argv[2], "80");
	assert_null(c->exec->argv[3]);
	assert_string_equal(c->exec->env[0], "A=b");
	assert_json_text(
		skip_prefix(c->exec->env[1], "KUBERNETES_EXEC_INFO="),
		"{'kind':'ExecCredential','apiVersion':'v1','spec':{'interactive':false,"
		"'cluster':{'server':'https://c.test','insecure-skip-tls-verify':false}}}");
}

static void a_bare_address_is_plain_http(void **state)
{
	AUTO(drop)
	struct credentials *c =
		load(mock_write(*state, "config",
				CONTEXT USER("") CLUSTER("    server: localhost:8001\n")),
		     NULL);

	assert_string_equal(c->server, "http://localhost:8001");
}

static void credentials_that_kubectl_would_not_use_are_not_read(void **state)
{
	static const char *const texts[] = {
		CONTEXT CLUSTER("    server: http://localhost:8001\n"),
		CONTEXT CLUSTER("    server: localhost:8001\n") USER("    tokenFile: absent\n"),
		CONTEXT CLUSTER("") USER("    token: t\n    client-key: absent\n"),
		CONTEXT CLUSTER("") USER("    token: t\n    client-key-data: UkVEQUNURUQ=\n"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		AUTO(drop)
		struct credentials *c = load(mock_write(*state, "config", texts[i]), NULL);

		assert_false(c->token_file || c->key_file || c->key_data);
	}
}

static void a_bad_kubeconfig_gets_its_line_and_cause(void **state)
{
	static const char *const rows[][2] = {
		{ "", "has no current-context" },
		{ "- a\n", "config:1: this is not a kubeconfig" },
		{ "current-context: x\n", "has no context named \"x\"" },
		{ CONTEXT, "has no cluster named \"c\"" },
		{ CONTEXT CLUSTER(""), "has no user named \"u\"" },
		{ CONTEXT "clusters: [{name: c}]\n", "config:3: server is missing" },
		{ CONTEXT CLUSTER("- name: c\n"), "config:7: name is that of an earlier entry" },
		{ CONTEXT CLUSTER("    certificate-authority-data: s3cret!\n"),
		  "config:7: certificate-authority-data is not PEM" },
		{ CONTEXT CLUSTER("    certificate-authority-data: LS0tLS1CRUdJTiB4-Cg==\n"),
		  "is not PEM" },
		{ CONTEXT CLUSTER("    certificate-authority-data: LS0tLS1CRUdJTiB4Cg\n"),
		  "is not PEM" },
		{ CONTEXT CLUSTER("    certificate-authority-data: " PEM_BASE64 "Cg==\n"),
		  "is not PEM" },
		{ CONTEXT CLUSTER(
			  "    certificate-authority: a\n    insecure-skip-tls-verify: yes\n"),
		  "config:8: insecure-skip-tls-verify contradicts" },
		{ CONTEXT CLUSTER("") USER("    token: [s3cret]\n"), "config:10: token must be" },
		{ CONTEXT CLUSTER("") USER("    token: \"s3cret\n"), "config:" },
		{ CONTEXT CLUSTER("") USER("    client-certificate: a\n"),
		  "client-key is missing" },
		{ CONTEXT CLUSTER("") USER("    auth-provider: {name: gcp}\n"),
		  "use an exec plugin" },
		{ CONTEXT CLUSTER("") USER("    exec: {apiVersion: v1}\n"), "command is missing" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const char *path = mock_write(*state, "config", rows[i][0]);
		struct credentials *credentials;
		struct error error;
		int r = credentials_for_agent(path, &credentials, &error);

		assert_true(r < 0 && r != -ENODEV);
		assert_contains(error.text, rows[i][1]);
		assert_null(strstr(error.text, "s3cret"));
	}
}

static void a_bad_server_or_a_missing_file_is_refused_at_the_start(void **state)
{
	struct credentials *credentials = mock_credentials(*state);
	struct kube_client *client;
	struct error error;

	credentials->server = arena_strdup(&credentials->arena, "ftp://c.test");
	assert_int_equal(kube_open(credentials, &client, &error), -EINVAL);
	assert_contains(error.text, "write https://HOST:PORT");

	credentials = mock_credentials(*state);
	unlink(credentials->ca_file);
	assert_int_equal(kube_open(credentials, &client, &error), -ENOENT);
	assert_contains(error.text, "ours.crt: No such file");
}

static void a_pod_uses_its_service_account(void **state)
{
	struct mock *mock = *state;
	AUTO(drop) struct credentials *c = NULL;
	struct error error;

	assert_int_equal(credentials_in_cluster(mock->directory, &c, &error), -ENODEV);
	setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
	setenv("KUBERNETES_SERVICE_PORT", "443", 1);
	mock_write(mock, "namespace", "monitoring\n");
	assert_int_equal(credentials_in_cluster(mock->directory, &c, &error), 0);
	unsetenv("KUBERNETES_SERVICE_HOST");

	assert_string_equal(c->server, "https://[::1]:443");
	assert_string_equal(c->namespace, "monitoring");
	assert_string_equal(c->token_file, mock->token_file);
	assert_in_directory(mock, c->ca_file, "ca.crt");
}

static void no_configuration_at_all_is_told_apart(void **state)
{
	struct credentials *credentials;
	struct error error;

	setenv("HOME", ((struct mock *)*state)->directory, 1);
	assert_int_equal(credentials_for_agent(NULL, &credentials, &error), -ENODEV);
	assert_int_equal(credentials_for_cli(NULL, NULL, &credentials, &error), -ENODEV);
	assert_contains(error.text, "/.kube/config; pass --kubeconfig");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(the_first_file_to_define_a_name_wins),
		MOCK_TEST(embedded_data_and_connection_settings_are_read),
		MOCK_TEST(an_exec_plugin_is_read),
		MOCK_TEST(a_bare_address_is_plain_http),
		MOCK_TEST(credentials_that_kubectl_would_not_use_are_not_read),
		MOCK_TEST(a_bad_kubeconfig_gets_its_line_and_cause),
		MOCK_TEST(a_bad_server_or_a_missing_file_is_refused_at_the_start),
		MOCK_TEST(a_pod_uses_its_service_account),
		MOCK_TEST(no_configuration_at_all_is_told_apart),
	};

	unsetenv("KUBECONFIG");
	unsetenv("KUBERNETES_SERVICE_HOST");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
