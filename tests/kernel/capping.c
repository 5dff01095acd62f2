#include "kernel/capping.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "host/fs_inodes.h"

/* Whether a program that does nothing can be attached. */
static bool kernel_attaches(enum bpf_prog_type type, enum bpf_attach_type attach, const char *hook)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach,
		    .attach_btf_id = (uint32_t)libbpf_find_vmlinux_btf_id(hook, attach));
	AUTO(close_fd) int program = -1;
	AUTO(close_fd) int link = -1;

	program = bpf_prog_load(type, "empty", "Dual BSD/GPL", code, ARRAY_SIZE(code), &options);
	link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
	return link >= 0;
}

static bool bpf_is_an_lsm(void)
{
	make_dirs("security");
	return mount("securityfs", "security", "securityfs", MS_RDONLY, NULL) == 0 &&
	       system("grep -qw bpf security/lsm") == 0;
}

enum mechanism mechanism_expected(void)
{
	static enum mechanism found;
	static bool known;

	if (known)
		return found;
	known = true;
	if (bpf_is_an_lsm() &&
	    kernel_attaches(BPF_PROG_TYPE_LSM, BPF_LSM_MAC, "inode_init_security"))
		found = BY_LSM;
	else if (kernel_attaches(BPF_PROG_TYPE_TRACING, BPF_MODIFY_RETURN,
				 "security_inode_init_security"))
		found = BY_FMOD_RET;
	return found;
}

int64_t links_by(enum mechanism mechanism)
{
	uint32_t attach = mechanism == BY_LSM ? BPF_LSM_MAC : BPF_MODIFY_RETURN;
	glob_t links = {};
	int64_t count = 0;

	glob(PINS "/nt_link_*", 0, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		AUTO(close_fd) int fd = MUST(bpf_obj_get(links.gl_pathv[i]));
		struct bpf_link_info link = {};

		MUST(bpf_obj_get_info_by_fd(fd, &link, &(uint32_t){ sizeof(link) }));
		count += link.type == BPF_LINK_TYPE_TRACING && link.tracing.attach_type == attach;
	}
	globfree(&links);
	return count;
}

bool capping_start(void)
{
	node.config.contain = true;
	agent_start();
	return snapshot()->contain == CONTAIN_READY;
}

static void a_kernel_that_cannot_refuse_is_reported_and_counting_goes_on(void **state)
{
	const char *problem = snapshot()->contain_problem;
	struct test_pod pod;

	(void)state;
	assert_int_equal(snapshot()->contain, CONTAIN_UNABLE);
	assert_non_null(problem);
	print_message("%s\n", problem);
	assert_non_null(strstr(problem, "kernel"));
	assert_null(strchr(problem, '\n'));
	assert_int_equal(mechanism_expected(), BY_NOTHING);
	assert_int_equal(links_by(BY_LSM) + links_by(BY_FMOD_RET), 0);

	pod_create(&pod);
	pod_await(&pod);
	cap_apply(limit_of(&pod, 5));
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, 50), 50);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), 1 + 50);
	assert_int_equal(holder(pod.uid).quota, 0);
	assert_int_equal(refusals_of(pod.uid), 0);
}

int unable_tests(void)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_kernel_that_cannot_refuse_is_reported_and_counting_goes_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The call for spare blocks ends by flushing XFS's queue of frees. ext4 has neither. */
void frees_await(void)
{
	static const char *const disks[] = { "var", "var/lib/containerd" };

	for (size_t i = 0; i < ARRAY_SIZE(disks); i++) {
		AUTO(close_fd) int fd = open(disks[i], O_RDONLY | O_DIRECTORY);

		fs_free_spare_blocks(fd, INT64_MAX);
	}
}

struct cap limit_of(const struct test_pod *pod, int64_t more)
{
	struct holder found;

	frees_await();
	found = holder(pod->uid);
	return (struct cap){ .holder = hash_text(pod->uid),
			     .limit = holder_reclaimable(&found, FS_INODES) + (uint64_t)more };
}

struct cap room_of(const char *id, enum part part, int64_t room)
{
	struct cap cap = { .holder = hash_text(id) };

	cap.bound[FS_NODE][part] = true;
	cap.room[FS_NODE][part] = room;
	return cap;
}

void caps_apply(const struct cap *caps, size_t count)
{
	frees_await();
	snapshot();
	ledger_set_caps(node.ledger, caps, count, agent_now_ms());
}

void cap_apply(struct cap cap)
{
	caps_apply(&cap, 1);
}

void run_in(const char *cgroup, task_body *body, const void *argument)
{
	int status;

	MUST(waitpid(task_start(cgroup, body, argument), &status, 0));
	assert_int_equal(status, 0);
}

bool try_create(int dir)
{
	static unsigned serial;
	char name[32];

	snprintf(name, sizeof(name), "new-%d-%u", getpid(), serial++);
	if (mknodat(dir, name, S_IFREG | 0644, 0) == 0)
		return true;
	MUST(errno == EDQUOT ? 0 : -1);
	return false;
}

struct attempt {
	int most;
	int64_t *made; /* shared with the task */
	const char *dir;
};

static void create_until_refused(const void *argument)
{
	const struct attempt *attempt = argument;
	int dir = MUST(open(attempt->dir, O_PATH | O_DIRECTORY));

	while (*attempt->made < attempt->most && try_create(dir))
		++*attempt->made;
}

int64_t creates_allowed(const char *cgroup, const char *dir, int most)
{
	int64_t *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int64_t made;

	assert_ptr_not_equal(shared, MAP_FAILED);
	frees_await();
	run_in(cgroup, create_until_refused, &(struct attempt){ most, shared, dir });
	frees_await();
	made = *shared;
	munmap(shared, sizeof(*shared));
	return made;
}

void remove_some(const char *dir, int count)
{
	DIR *list = opendir(dir);

	assert_non_null(list);
	for (const struct dirent *entry; count && (entry = readdir(list));)
		if (skip_prefix(entry->d_name, "new-"))
			count -= 1 + MUST(unlinkat(dirfd(list), entry->d_name, 0));
	closedir(list);
	assert_int_equal(count, 0);
}

int64_t refusals_of(const char *id)
{
	struct refusals refusals = holder(id).refusals;

	return (int64_t)(refusals.for_limit + refusals.for_pressure[FS_NODE] +
			 refusals.for_pressure[FS_IMAGE]);
}

struct test_pod next_container(const struct test_pod *pod)
{
	struct test_pod next = *pod;

	MUST(snprintf(next.container, sizeof(next.container), "%s",
		      text("%s/%s", pod->cgroup, container_id())));
	next.process = 0;
	return next;
}

const char *image_with_busybox(void)
{
	static char image[PATH_SIZE];

	snprintf(image, sizeof(image), "%s/image", containerd.layers);
	make_files(text("%s/etc", image), 10);
	shell(text("install -D \"$(command -v busybox)\" %s/bin/busybox", image));
	return image;
}
