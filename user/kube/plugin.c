#include "kube/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/utc.h"

static bool is_overridden(const char *variable, char *const *additions)
{
	size_t length = strcspn(variable, "=") + 1;

	for (; *additions; additions++)
		if (strncmp(*additions, variable, length) == 0)
			return true;
	return false;
}

/* Only the array is the caller's to free. */
static char **environment_with(char *const *additions)
{
	char **all = NULL;
	size_t count = 0;

	for (char **variable = environ; *variable; variable++)
		if (!is_overridden(*variable, additions))
			*APPEND(all, count) = *variable;
	for (; *additions; additions++)
		*APPEND(all, count) = *additions;
	*APPEND(all, count) = NULL;
	return all;
}

static int spawn(const struct exec_plugin *plugin, int output_fd, pid_t *pid)
{
	AUTO(free_memory) char **env = environment_with(plugin->env);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int r;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	if (!plugin->interactive)
		posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	/* The agent blocks and ignores signals, and a child would inherit both. */
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

	r = posix_spawnp(pid, plugin->argv[0], &actions, &attributes, plugin->argv, env);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

int plugin_start(const struct exec_plugin *plugin, struct plugin_run *run, uint64_t now_ms,
		 struct error *error)
{
	int ends[2], r;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(error, -errno, "cannot make a pipe: %s", strerror(errno));
	r = spawn(plugin, ends[1], &pid);
	close(ends[1]);
	if (r < 0) {
		close(ends[0]);
		return error_set(error, -EACCES, "cannot run the credential plugin %s: %s; %s",
				 plugin->argv[0], strerror(-r),
				 plugin->install_hint ? plugin->install_hint
						      : "install it, or correct the kubeconfig");
	}
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	*run = (struct plugin_run){ .pid = pid,
				    .fd = ends[0],
				    .deadline_ms = now_ms + PLUGIN_TIMEOUT_MS };
	return 0;
}

static void kill_for(struct plugin_run *run, const char *why)
{
	run->killed_for = why;
	close_fd(&run->fd);
}

static void read_output(struct plugin_run *run)
{
	char chunk[4096];

	while (run->fd >= 0) {
		ssize_t size = read(run->fd, chunk, sizeof(chunk));

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		if (size <= 0)
			close_fd(&run->fd);
		else if (run->output.length + (size_t)size > PLUGIN_OUTPUT_MAX_BYTES)
			kill_for(run, "printed more than 1 MiB");
		else
			buffer_append(&run->output, chunk, (size_t)size);
	}
}

static char *copy_member(const json_t *object, const char *key)
{
	const char *text = member_text(object, key);

	return *text ? xstrdup(text) : NULL;
}

const char *plugin_parse(const struct exec_plugin *plugin, const struct buffer *output,
			 struct plugin_grant *grant)
{
	json_auto_t *json = json_loadb(buffer_text(output), output->length, 0, NULL);
	const json_t *status = json_object_get(json, "status");
	bool has_cert = *member_text(status, "clientCertificateData");

	if (!streq(member_text(json, "kind"), "ExecCredential"))
		return "did not print an ExecCredential in JSON";
	if (!streq(member_text(json, "apiVersion"), plugin->api_version))
		return "printed another apiVersion than the kubeconfig names";
	if (!has_cert && !*member_text(status, "token"))
		return "printed neither a token nor a certificate";
	if (has_cert && !*member_text(status, "clientKeyData"))
		return "printed a certificate without its key";
	*grant = (struct plugin_grant){
		.token = copy_member(status, "token"),
		.cert_data = copy_member(status, "clientCertificateData"),
		.key_data = copy_member(status, "clientKeyData"),
		.expires = utc_parse(member_text(status, "expirationTimestamp")),
	};
	return NULL;
}

int plugin_step(const struct exec_plugin *plugin, struct plugin_run *run, uint64_t now_ms,
		struct plugin_grant *grant, struct error *error)
{
	int status = 0;
	bool ended = waitpid(run->pid, &status, WNOHANG) != 0;
	const char *problem;

	read_output(run);
	if (!ended) {
		if (now_ms >= run->deadline_ms)
			kill_for(run, "did not finish in time");
		if (run->killed_for)
			kill(run->pid, SIGKILL);
		return -EAGAIN;
	}

	run->pid = 0;
	close_fd(&run->fd);
	problem = run->killed_for;
	if (!problem)
		problem = status ? "failed" : plugin_parse(plugin, &run->output, grant);
	buffer_free(&run->output);
	if (problem)
		return error_set(error, -EACCES, "the credential plugin %s %s; try it with kubectl",
				 plugin->argv[0], problem);
	return 0;
}

void plugin_stop(struct plugin_run *run)
{
	if (!run->pid)
		return;
	kill(run->pid, SIGKILL);
	waitpid(run->pid, NULL, 0);
	run->pid = 0;
	close_fd(&run->fd);
	buffer_free(&run->output);
}

void plugin_grant_free(struct plugin_grant *grant)
{
	free(grant->token);
	free(grant->cert_data);
	free(grant->key_data);
	*grant = (struct plugin_grant){ 0 };
}
