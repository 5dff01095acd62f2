#include "config/thresholds.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "check.h"
#include "policy/protection.h"

static const struct amounts_case {
	const char *name; /* the text */
	uint64_t capacity, nodefs, imagefs;
	const char *complaint;
	bool reclaim;
} amounts[] = {
	{ "nodefs.inodesFree<5%", 1000000, .nodefs = 50000 },
	{ "nodefs.inodesFree<3%", 1000, .nodefs = 29 }, /* the kubelet's float32 */
	{ "nodefs.inodesFree<35%", 100, .nodefs = 34 },
	{ "nodefs.inodesFree<1Mi,imagefs.inodesFree<1.5k", 10, 1048576, .imagefs = 1500 },
	{ " nodefs.inodesFree < 50%% ,, ", 100, .nodefs = 50 },
	{ "nodefs.inodesFree<bad,nodefs.inodesFree<7", .nodefs = 7 },
	{ "nodefs.inodesFree<0%,imagefs.inodesFree<100%", .capacity = 100 },
	{ "nodefs.inodesFree<100.0%", UINT64_MAX, .nodefs = UINT64_MAX },
	{ "", .capacity = 100 },
	{ "nodefs.available<500.000,imagefs.available<500m,pid.available<0.5", .capacity = 100 },
	{ "nodefs.inodesFree<500.000", .complaint = "ambiguous" },
	{ "nodefs.available=auto", .complaint = "neither", .reclaim = true },
	{ "nodefs.inodesFree<0", .complaint = "above zero" },
	{ "nodefs.inodesFree<-1", .complaint = "negative" },
	{ "nodefs.inodesFree<101%",
	  .complaint = "nodefs.inodesFree: \"101%\" is not a percentage" },
	{ "nodefs.inodesFree<nan%", .complaint = "not a percentage" },
	{ "nodefs.inodesFree<%", .complaint = "not a percentage" },
	{ "nodefs.inodesFree<5 %", .complaint = "not a percentage" },
	{ "nodefs.inodesFree<", .complaint = "neither" },
	{ "nodefs.inodesFree=5%", .complaint = "has no '<'" },
	{ "nodefs.inodesfree<5%", .complaint = "not an eviction signal" },
	{ "memory.available<1KB", .complaint = "memory.available: " },
	{ "nodefs.inodesFree=0,imagefs.inodesFree=100%", 10, 0, 10, .reclaim = true },
	{ "nodefs.inodesFree=0%", .complaint = "above zero", .reclaim = true },
};

static void check_amounts(void **state)
{
	const struct amounts_case *row = *state;
	struct signal_amounts got = { .of = { { .count = 1 }, { .count = 1 } } };
	struct error error = { "" };
	int err = (row->reclaim ? parse_reclaims : parse_thresholds)(row->name, &got, &error);

	if (row->complaint) {
		assert_true(err < 0);
		assert_non_null(strstr(error.text, row->complaint));
		assert_int_equal(got.of[FS_NODE].count, 1);
		return;
	}
	assert_int_equal(err, 0);
	assert_int_equal(amount_of(got.of[FS_NODE], row->capacity), row->nodefs);
	assert_int_equal(amount_of(got.of[FS_IMAGE], row->capacity), row->imagefs);
}

static void the_kubelets_other_signals_are_named(void **state)
{
	const char *text =
		"memory.available<100Mi,containerfs.available<10%,nodefs.available<10%,nodefs.inodesFree<5%";
	AUTO(close_fd) int log = memfd_create("log", 0), saved = dup(STDERR_FILENO);
	struct eviction_config config = { 0 };
	char logged[512] = "";
	struct error error;

	(void)state;
	assert_int_equal(parse_thresholds(text, &config.hard, &error), 0);
	assert_int_equal(parse_thresholds("imagefs.available<20%", &config.soft, &error), 0);
	dup2(log, STDERR_FILENO);
	thresholds_warn_of_ignored(&config);
	dup2(saved, STDERR_FILENO);
	assert_true(pread(log, logged, sizeof(logged) - 1, 0) > 0);
	assert_non_null(strstr(logged, "containerfs.available is ignored"));
	assert_null(strstr(logged, "nodefs.available"));
	assert_non_null(strstr(logged, "imagefs.available is ignored: it has no grace period"));
	assert_non_null(strstr(logged, "memory.available is ignored"));
	assert_null(strstr(logged, "inodesFree"));
}

static void oversized_values_are_refused(void **state)
{
	char text[THRESHOLD_MAX_LENGTH + 2] = "";
	struct signal_amounts got;
	struct error error;

	(void)state;
	memset(text, ',', sizeof(text) - 1);
	assert_int_equal(parse_thresholds(text + 1, &got, &error), 0);
	assert_int_equal(parse_thresholds(text, &got, &error), -E2BIG);
	memset(text, '0', sizeof(text) - 2);
	text[sizeof(text) - 2] = '5';
	assert_true(parse_amount(text, &got.of[FS_NODE], &error) < 0);
	assert_true(parse_inode_limit(text, &got.of[FS_NODE].count, &error) < 0);
}

static void grace_periods_are_durations(void **state)
{
	struct signal_periods got;
	struct error error;

	(void)state;
	assert_int_equal(parse_grace_periods("nodefs.inodesFree=1m30s", &got, &error), 0);
	assert_int_equal(got.ms[FS_NODE], 90000);
	assert_true(got.given[FS_NODE] && !got.given[FS_IMAGE]);
	assert_int_equal(parse_grace_periods("nodefs.inodesFree=-1s", &got, &error), -ERANGE);
}

static void a_mistyped_protection_is_refused(void **state)
{
	static const char *const labels[] = { "a==b", "=b", "a!=b", "ok,tier in (db)" };
	struct error error;
	const char *list;

	(void)state;
	assert_int_equal(parse_namespaces(",a, b", &list, &error), 0);
	assert_int_equal(parse_labels("example.com/Keep_it,a=", &list, &error), 0);
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		assert_int_equal(parse_labels(labels[i], &list, &error), -EINVAL);
	assert_int_equal(parse_namespaces("kube-*", &list, &error), -EINVAL);
}

static void a_limit_is_a_quantity_above_zero(void **state)
{
	static const char *const bad[] = { "", "0", "-5", "5%", "100m", "lots" };
	struct error error;
	uint64_t limit;

	(void)state;
	assert_int_equal(limit_parse("100k", FS_INODES, &limit, &error), 0);
	assert_int_equal(limit, 100000);
	assert_int_equal(parse_bytes_limit("1.5Gi", &limit, &error), 0);
	assert_int_equal(limit, 3 << 29);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
			assert_int_equal(limit_parse(bad[i], resource, &limit, &error), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kubelets_other_signals_are_named),
		cmocka_unit_test(oversized_values_are_refused),
		cmocka_unit_test(grace_periods_are_durations),
		cmocka_unit_test(a_mistyped_protection_is_refused),
		cmocka_unit_test(a_limit_is_a_quantity_above_zero),
	};

	return RUN_TABLE(amounts, check_amounts) + cmocka_run_group_tests(tests, NULL, NULL);
}
