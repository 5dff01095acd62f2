#include "policy/image_choice.h"

#include "base/cleanup.h"
#include "check.h"

#define AGE_MS 120000

/* Each letter is an image's ID. */
static void list(struct inventory *inventory, const char *ids, uint64_t now_ms)
{
	struct inventory next = { 0 };

	for (; *ids; ids++)
		*ARENA_APPEND(&next.arena, next.images, next.image_count) =
			(struct runtime_image){ arena_printf(&next.arena, "%c", *ids), .size = 1 };
	inventory_follow(&next, inventory, now_ms);
	inventory_free(inventory);
	*inventory = next;
}

static void need(struct inventory *inventory, const char *reference, uint64_t now_ms)
{
	inventory_mark_needed(inventory, &(struct strings){ (char **)&reference, !!reference },
			      now_ms);
}

static const char *chosen(const struct inventory *inventory, uint64_t now_ms)
{
	const struct runtime_image *image = image_choose(inventory, AGE_MS, now_ms).image;

	return image ? image->id : "none";
}

static const struct spelling {
	const char *name; /* the reference */
	const char *tag;
	bool needed;
} spellings[] = {
	{ "nginx", "docker.io/library/nginx:latest", true },
	{ "nginx:1", "docker.io/library/nginx:1", true },
	{ "library/nginx:1", "docker.io/library/nginx:1", true },
	{ "docker.io/nginx:1", "docker.io/library/nginx:1", true },
	{ "index.docker.io/library/nginx:1", "nginx:1", true },
	{ "team/web:1", "quay.io/team/web:1", true },
	{ "registry:5000/web", "registry:5000/web:latest", true },
	{ "web@sha256:d1", "web:1", true },
	{ "mirror.test/web:2@sha256:d1", "web:1", true },
	{ "sha256:1d", "web:1", true },
	{ "1d", "web:1", true },
	{ "web", "docker.io/library/web:1", false },
	{ "web:1", "docker.io/library/web:10", false },
	{ "eb:1", "docker.io/library/web:1", false },
	{ "quay.io/web:1", "docker.io/library/web:1", false },
	{ "web@sha256:d2", "web:latest", false },
	{ "", "web:latest", false },
};

/* In a pod, and then in the runtime's own list. */
static void check_spelling(void **state)
{
	const struct spelling *row = *state;
	AUTO(inventory_free) struct inventory inventory = { 0 };

	list(&inventory, "a", 1);
	inventory.images->id = "sha256:1d";
	strings_add(&inventory.arena, &inventory.images->names, row->tag);
	strings_add(&inventory.arena, &inventory.images->names, "docker.io/library/web@sha256:d1");
	need(&inventory, row->name, 1);
	assert_int_equal(inventory.images->needed, row->needed);

	strings_add(&inventory.arena, &inventory.in_use, row->name);
	need(&inventory, NULL, 1);
	assert_string_equal(chosen(&inventory, 1 + AGE_MS), row->needed ? "none" : "sha256:1d");
}

static void a_pinned_id_stays_however_often_it_is_listed(void **state)
{
	AUTO(inventory_free) struct inventory inventory = { 0 };

	(void)state;
	list(&inventory, "aa", 1);
	inventory.images[1].pinned = true;
	need(&inventory, NULL, 1);
	assert_string_equal(chosen(&inventory, 1 + AGE_MS), "none");
	assert_int_equal(image_choose(&inventory, AGE_MS, 1).due_ms, NEVER_MS);
}

static void an_image_is_as_old_as_our_first_sight_of_it(void **state)
{
	AUTO(inventory_free) struct inventory inventory = { 0 };
	const uint64_t start_ms = 1000000000;

	(void)state;
	list(&inventory, "a", start_ms);
	list(&inventory, "a", start_ms + 5000);
	assert_string_equal(chosen(&inventory, start_ms + AGE_MS - 1), "none");
	assert_int_equal(image_choose(&inventory, AGE_MS, start_ms).due_ms, start_ms + AGE_MS);
	assert_string_equal(chosen(&inventory, start_ms + AGE_MS), "a");

	/* Removed, and pulled again. */
	list(&inventory, "", start_ms + AGE_MS);
	list(&inventory, "a", start_ms + AGE_MS);
	assert_string_equal(chosen(&inventory, start_ms + AGE_MS), "none");
}

static void the_least_recently_needed_goes_first(void **state)
{
	AUTO(inventory_free) struct inventory inventory = { 0 };
	const uint64_t now_ms = 10 + AGE_MS;

	(void)state;
	list(&inventory, "dba", 1);
	need(&inventory, "b", 2);
	need(&inventory, "a", 3);
	need(&inventory, NULL, 4);
	list(&inventory, "cabd", 5);
	assert_string_equal(chosen(&inventory, now_ms), "d");
	list(&inventory, "abc", 6);
	assert_string_equal(chosen(&inventory, now_ms), "c");
	list(&inventory, "ab", 7);
	assert_string_equal(chosen(&inventory, now_ms), "b");
}

static void of_equals_the_largest_goes(void **state)
{
	AUTO(inventory_free) struct inventory inventory = { 0 };

	(void)state;
	list(&inventory, "abc", 1);
	inventory.images[1].size = 2;
	assert_string_equal(chosen(&inventory, 1 + AGE_MS), "b");
}

static void one_that_would_not_go_is_passed_over_for_a_while(void **state)
{
	AUTO(inventory_free) struct inventory inventory = { 0 };

	(void)state;
	list(&inventory, "a", 1);
	inventory.images->tried_ms = AGE_MS;
	list(&inventory, "ab", 2);
	assert_string_equal(chosen(&inventory, AGE_MS + IMAGE_RETRY_MS - 1), "b");
	assert_string_equal(chosen(&inventory, AGE_MS + IMAGE_RETRY_MS), "a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pinned_id_stays_however_often_it_is_listed),
		cmocka_unit_test(an_image_is_as_old_as_our_first_sight_of_it),
		cmocka_unit_test(the_least_recently_needed_goes_first),
		cmocka_unit_test(of_equals_the_largest_goes),
		cmocka_unit_test(one_that_would_not_go_is_passed_over_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(spellings, check_spelling);
}
