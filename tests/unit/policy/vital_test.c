/* The cgroups and processes of real distributions, and their harmless look-alikes. */
#include "policy/vital.h"

#include "check.h"

static void assert_vital_as(const char *found, const char *part)
{
	if (part ? !found || !strstr(found, part) : found != NULL)
		fail_msg("it is taken for %s", found ?: "nothing vital");
}

static const struct path_case {
	const char *name; /* the path */
	const char *as;
} paths[] = {
	{ "/", "root" },
	{ "/init.scope", "init" },
	{ "/init", "init" },
	{ "/system.slice/nodetally.service", "agent" },
	{ "/system.slice/kubelet.service", "kubelet" },
	{ "/kubelet.slice/kubelet.service", "kubelet" },
	{ "/system.slice/k3s-agent.service", "kubelet" },
	{ "/system.slice/rke2-server.service", "kubelet" },
	{ "/system.slice/k0sworker.service", "kubelet" },
	{ "/system.slice/snap.microk8s.daemon-kubelite.service", "kubelet" },
	{ "/podruntime/kubelet", "kubelet" },
	{ "/podruntime/runtime", "runtime" },
	{ "/runtime.slice/containerd.service", "runtime" },
	{ "/system.slice/host-containerd.service", "runtime" },
	{ "/system.slice/snap.microk8s.daemon-containerd.service", "runtime" },
	{ "/system.slice/crio.service", "runtime" },
	{ "/system.slice/crio-conmon-0a1b.scope", "runtime" },
	{ "/system.slice/docker.service", "runtime" },
	{ "/system.slice/cri-docker.service", "runtime" },
	{ "/kubepods/besteffort", "pods" },
	{ "/kubepods.slice/kubepods-burstable.slice", "pods" },
	{ "/kubelet.slice/kubelet-kubepods.slice", "pods" },
	{ "/user.slice", "login" },
	{ "/user.slice/user-0.slice/user@0.service/app.slice/tmux.scope", "login" },
	{ "/system.slice/ssh.service", "login" },
	{ "/system.slice/system-sshd.slice/sshd@3-10.0.0.2:22-10.0.0.9:5012.service", "login" },
	{ "/system.slice/system-serial\\x2dgetty.slice/serial-getty@ttyS0.service", "login" },
	{ "/system.slice/systemd-logind.service", "login" },
	{ "/system.slice/snap.amazon-ssm-agent.amazon-ssm-agent.service", "login" },
	{ "/system.slice/system-host\\x2dcontainers.slice/host-containers@admin.service", "login" },
	{ "/system/apid", "login" },

	{ "/system.slice", NULL },
	{ "/system.slice/cron.service", NULL },
	{ "/system.slice/docker-0a1b.scope", NULL },
	{ "/docker/0a1b", NULL },
	{ "/system.slice/kubelet-log-shipper.service", NULL },
	{ "/system.slice/sshfs-backup.service", NULL },
	{ "/system.slice/init.service", NULL },
	{ "/system/extensions/iscsid", NULL },
};

static void check_path(void **state)
{
	const struct path_case *row = *state;

	assert_vital_as(vital_by_path(row->name), row->as);
}

#define KUBELET_PID 700

static const struct process_case {
	const char *name;
	struct resident process;
	const char *as;
} processes[] = {
	{ "PID 1", { 1, "tini", "tini" }, "init" },
	{ "one in another PID namespace", { 0, "", "" }, "hostPID" },
	{ "whatever serves the kubelet's socket", { KUBELET_PID, "node", "node" }, "kubelet" },
	{ "a kubelet that has yet to listen", { 9, "kubelet", "kubelet" }, "kubelet" },
	{ "k3s", { 9, "k3s-server", "k3s" }, "kubelet" },
	{ "a shim", { 9, "containerd-shim", "containerd-shim-runc-v2" }, "runtime" },
	{ "a runtime that has renamed itself", { 9, "exe", "dockerd" }, "runtime" },
	{ "a runtime whose file cannot be seen", { 9, "crio", "" }, "runtime" },
	{ "a snapshotter, cut short", { 9, "soci-snapshotte", "" }, "runtime" },
	{ "SSM, cut short", { 9, "amazon-ssm-agen", "" }, "login" },
	{ "a session of OpenSSH 9.8", { 9, "sshd-session", "sshd-session" }, "login" },
	{ "a getty in busybox", { 9, "getty", "busybox" }, "login" },
	{ "an agent", { 9, "nodetally", "nodetally" }, "agent" },

	{ "a backup over ssh", { 9, "ssh", "ssh" }, NULL },
	{ "a script that calls kubectl", { 9, "kubectl", "kubectl" }, NULL },
	{ "a client of Docker", { 9, "docker", "docker" }, NULL },
	{ "one that has just ended", { 9, "", "" }, NULL },
};

static void check_process(void **state)
{
	const struct process_case *row = *state;
	struct resident all[] = { { 8, "sh", "dash" }, row->process, { 10, "sleep", "sleep" } };
	const struct residents residents = { all, .count = ARRAY_SIZE(all) };

	assert_vital_as(vital_by_residents(&residents, KUBELET_PID), row->as);
}

int main(void)
{
	return RUN_TABLE(paths, check_path) | RUN_TABLE(processes, check_process);
}
