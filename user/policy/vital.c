#include "policy/vital.h"

#include <fnmatch.h>

#include "base/util.h"
#include "policy/cgroup_list.h"

#define INIT	"the init system"
#define KUBELET "the kubelet"
#define RUNTIME "the container runtime"
#define LOGIN	"a login service or session"
#define PODS	"a parent of pods' cgroups"

#define GLOBS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* clang-format off */
static const struct vital_kind {
	const char *name;
	const char *const *cgroups;  /* as in --contain-cgroups, so with all that is below them */
	const char *const *programs; /* the kernel keeps 15 bytes of a command's name */
} kinds[] = {
	{ VITAL_AGENT, GLOBS("nodetally.service"), GLOBS("nodetally") },
	{ PODS, GLOBS("kubepods", "*kubepods*.slice"), GLOBS(NULL) },
	{ KUBELET,
	  GLOBS("kubelet", "kubelet.service", "k3s*.service", "rke2-*.service", "k0s*.service",
		"microshift.service", "snap.microk8s.daemon-kubelite.service",
		"snap.k8s.kubelet.service", "snap.kubelet.*"),
	  GLOBS("kubelet", "kubelite", "hyperkube", "k3s", "k3s-*", "rke2", "k0s", "microshift") },
	/* Talos has /podruntime. Bottlerocket and EKS have /runtime.slice. */
	{ RUNTIME,
	  GLOBS("containerd.service", "*[.-]containerd.service", "crio.service", "cri-o.service",
		"crio-conmon*", "docker.service", "snap.docker.dockerd.service",
		"cri-docker*.service", "*-snapshotter.service", "/podruntime", "/podruntime.slice",
		"/runtime.slice"),
	  GLOBS("containerd", "containerd-*", "crio", "conmon", "conmonrs", "dockerd", "dockerd-*",
		"docker-containe*", "cri-dockerd", "runc", "crun", "runsc", "*-snapshotte*") },
	/* Talos has no shell: its apid is the way in. Bottlerocket's is its host containers. */
	{ LOGIN,
	  GLOBS("user.slice", "session-*.scope", "ssh.service", "sshd.service", "ssh@*", "sshd@*",
		"dropbear*.service", "*getty@*", "console-getty.service", "systemd-logind.service",
		"rescue.service", "emergency.service", "debug-shell.service", "sssd.service",
		"*amazon-ssm-agent.service", "google-guest-agent*.service", "waagent.service",
		"walinuxagent.service", "host-containers@*", "/system/apid"),
	  GLOBS("sshd", "sshd-*", "dropbear", "getty", "agetty", "mingetty", "login",
		"systemd-logind", "elogind*", "sssd", "amazon-ssm-agen*", "ssm-agent-worke*",
		"ssm-session-wor*", "google_guest_ag*", "teleport", "tailscaled", "host-ctr",
		"apid") },
	{ INIT, GLOBS("init.scope", "/init"), GLOBS(NULL) },
};
/* clang-format on */

const char *vital_by_path(const char *path)
{
	if (streq(path, "/"))
		return "the root cgroup";
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		for (const char *const *glob = kinds[i].cgroups; *glob; glob++)
			if (cgroup_glob_covers(*glob, path))
				return kinds[i].name;
	return NULL;
}

static const char *vital_by_process(const struct resident *process, pid_t kubelet)
{
	if (!process->pid)
		return "a cgroup whose processes are hidden for want of hostPID";
	if (process->pid == 1)
		return INIT;
	if (process->pid == kubelet)
		return KUBELET;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		for (const char *const *glob = kinds[i].programs; *glob; glob++)
			if (fnmatch(*glob, process->command, 0) == 0 ||
			    fnmatch(*glob, process->program, 0) == 0)
				return kinds[i].name;
	return NULL;
}

const char *vital_by_residents(const struct residents *residents, pid_t kubelet)
{
	for (size_t i = 0; i < residents->count; i++) {
		const char *name = vital_by_process(&residents->processes[i], kubelet);

		if (name)
			return name;
	}
	return residents->above_pods ? PODS : NULL;
}
