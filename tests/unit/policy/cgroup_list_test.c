/* What people type in --contain-cgroups, and what it then covers. */
#include "policy/cgroup_list.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "check.h"

#define CRON "/system.slice/cron.service"

static const struct coverage {
	const char *name; /* the list */
	const char *covered, *spared;
} coverages[] = {
	{ CRON, CRON, CRON "2" },
	{ CRON "/", CRON "/job", "/system.slice" },
	{ "//system.slice//cron.service", CRON, "/other" CRON },
	{ "system.slice/cron.service", CRON, "/other" CRON },
	{ "/sys/fs/cgroup" CRON, CRON, "/sys/fs/cgroup" CRON },
	{ "/sys/fs/cgroup/unified" CRON, CRON, "/unified" CRON },
	{ "/host/sys/fs/cgroup" CRON, CRON, "/system.slice" },
	{ "/sys/fs/cgroups", "/sys/fs/cgroups", "/s" },
	{ "0::" CRON, CRON, "/system.slice" },
	{ "cron.service", CRON "/job", "/system.slice/anacron.service" },
	{ "cron.service/", CRON, "/system.slice/cron.services" },
	{ "cron", CRON, "/system.slice/cron.scope" },
	{ "/cron", "/cron", "/cron.service" },
	{ "system.slice", CRON, "/machine.slice" },
	{ "ci-*.service", "/a/b/ci-7.service", "/ci-a/b.service" },
	{ "/system.slice/*", CRON, "/system.slice" },
	{ "/system.slice/**", CRON "/job", "/system.slice" },
	{ "/*/cron.service", CRON, "/a/b/cron.service" },
	{ "job[0-4]@?.service", "/job3@a.service", "/job5@a.service" },
	{ "system-a\\x2db.slice", "/system.slice/system-a\\x2db.slice/c", "/system-ax2db.slice" },
	{ "/é*", "/é\xff", "/e" },
	{ " a.service,\tcron.service ,,", CRON, "/b.service" },
	{ "a.service cron.service", CRON, "/b.service" },
	{ "/", CRON, NULL },
	{ "*", CRON, NULL },
	{ "/sys/fs/cgroup", CRON, NULL },
	{ " , ", NULL, CRON },
};

static void check_coverage(void **state)
{
	const struct coverage *row = *state;
	AUTO(cgroup_list_free) struct cgroup_list list = { 0 };
	struct error error;

	if (cgroup_list_parse(row->name, &list, &error) < 0)
		fail_msg("%s", error.text);
	assert_true(!row->covered || cgroup_list_covers(&list, row->covered));
	assert_false(row->spared && cgroup_list_covers(&list, row->spared));
}

static const struct list_refusal {
	const char *name; /* the list */
	const char *message;
} refusals[] = {
	{ "/system.slice,!cron.service", "'!cron.service' is an exclusion" },
	{ "/system.slice/{a,b}.service", "has braces" },
	{ "a.service;b.service", "with commas alone" },
	{ "'a.service'", "has a quote" },
	{ "/**/cron.service", "has **" },
	{ "job[0-4", "not closed" },
	{ "[a.service]", "in brackets" },
	{ "[a.service, b.service]", "not closed" },
	{ "4:memory:" CRON, "cgroup v1" },
	{ "/sys/fs/cgroup/systemd" CRON, "cgroup v1" },
	{ "/sys/fs/cgroup/cpu,cpuacct" CRON, "cgroup v1" },
	{ "./cron.service", "has . or .." },
	{ "/system.slice/../user.slice", "has . or .." },
	{ "backup.timer", "name the service" },
	{ "/etc/systemd/system/backup.service", "unit file" },
	{ "/usr/lib/systemd/system/backup.service", "unit file" },
};

static void check_refusal(void **state)
{
	const struct list_refusal *row = *state;
	AUTO(cgroup_list_free) struct cgroup_list list = { 0 };
	struct error error;

	assert_int_equal(cgroup_list_parse(row->name, &list, &error), -EINVAL);
	if (!strstr(error.text, row->message))
		fail_msg("the message is: %s", error.text);
}

static void a_list_past_its_limit_is_refused(void **state)
{
	AUTO(cgroup_list_free) struct cgroup_list full = { 0 }, over = { 0 };
	AUTO(buffer_free) struct buffer text = { 0 };
	struct error error;

	(void)state;
	for (int i = 0; i < CGROUP_LIST_MAX; i++)
		buffer_printf(&text, "job%d\r\n", i);
	assert_int_equal(cgroup_list_parse(text.data, &full, &error), 0);
	buffer_puts(&text, "more");
	assert_int_equal(cgroup_list_parse(text.data, &over, &error), -E2BIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_list_past_its_limit_is_refused) };

	return cmocka_run_group_tests(tests, NULL, NULL) | RUN_TABLE(coverages, check_coverage) |
	       RUN_TABLE(refusals, check_refusal);
}
