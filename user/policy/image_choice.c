#include "policy/image_choice.h"

#include "base/cleanup.h"

static int id_order(const void *a, const void *b)
{
	return strcmp(((const struct runtime_image *)a)->id, ((const struct runtime_image *)b)->id);
}

void inventory_follow(struct inventory *inventory, const struct inventory *last, uint64_t now_ms)
{
	if (inventory->image_count)
		qsort(inventory->images, inventory->image_count, sizeof(*inventory->images),
		      id_order);
	for (size_t i = 0; i < inventory->image_count; i++) {
		struct runtime_image *image = &inventory->images[i];
		const struct runtime_image *known =
			last->image_count ? bsearch(image, last->images, last->image_count,
						    sizeof(*image), id_order)
					  : NULL;

		image->listed_ms = known ? known->listed_ms : now_ms;
		image->needed_ms = known ? known->needed_ms : 0;
		image->tried_ms = known ? known->tried_ms : 0;
	}
}

/*
 * What is the same in every spelling of a reference: the hex digits of an ID or a digest, or a name
 * and tag without Docker Hub's implied parts.
 */
static const char *key_of(const char *reference)
{
	static const char *const implied[] = { "sha256:", "index.docker.io/", "docker.io/",
					       "library/" };
	const char *at = strchr(reference, '@');

	if (at)
		reference = at + 1;
	for (size_t i = 0; i < ARRAY_SIZE(implied); i++)
		reference = skip_prefix(reference, implied[i]) ?: reference;
	return reference;
}

static void keys_add(struct arena *arena, struct strings *keys, const struct strings *references)
{
	for (size_t i = 0; i < references->count; i++) {
		const char *key = key_of(references->items[i]);

		strings_add(arena, keys, key);
		if (!strchr(strrchr(key, '/') ?: key, ':'))
			strings_add(arena, keys, arena_printf(arena, "%s:latest", key));
	}
}

static int key_order(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A name with no registry may stand for any: CRI-O has a list of them to search. */
static bool keys_match(const struct strings *keys, const char *name)
{
	for (const char *key = key_of(name); keys->count; key++) {
		if (bsearch(&key, keys->items, keys->count, sizeof(*keys->items), key_order))
			return true;
		key = strchr(key, '/');
		if (!key)
			break;
	}
	return false;
}

void inventory_mark_needed(struct inventory *inventory, const struct strings *of_pods,
			   uint64_t now_ms)
{
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings keys = { 0 };

	keys_add(&arena, &keys, &inventory->in_use);
	keys_add(&arena, &keys, of_pods);
	/* By its ID, since that is what a removal names, and an ID can be listed twice. */
	for (size_t i = 0; i < inventory->image_count; i++)
		if (inventory->images[i].pinned)
			strings_add(&arena, &keys, key_of(inventory->images[i].id));
	if (keys.count)
		qsort(keys.items, keys.count, sizeof(*keys.items), key_order);

	for (size_t i = 0; i < inventory->image_count; i++) {
		struct runtime_image *image = &inventory->images[i];

		image->needed = keys_match(&keys, image->id);
		for (size_t k = 0; k < image->names.count; k++)
			image->needed |= keys_match(&keys, image->names.items[k]);
		if (image->needed)
			image->needed_ms = now_ms;
	}
}

/* The kubelet's order. Of equals the largest goes, so that fewer have to. */
static int removal_order(const struct runtime_image *a, const struct runtime_image *b)
{
	return ORDER(a->needed_ms, b->needed_ms)
		       ?: ORDER(a->listed_ms, b->listed_ms) ?: ORDER(b->size, a->size);
}

struct image_choice image_choose(const struct inventory *inventory, uint64_t minimum_age_ms,
				 uint64_t now_ms)
{
	struct image_choice choice = { .due_ms = NEVER_MS };

	for (size_t i = 0; i < inventory->image_count; i++) {
		struct runtime_image *image = &inventory->images[i];
		uint64_t due_ms = MAX(image->listed_ms + minimum_age_ms,
				      image->tried_ms ? image->tried_ms + IMAGE_RETRY_MS : 0);

		if (image->needed)
			continue;
		choice.due_ms = MIN(choice.due_ms, due_ms);
		if (due_ms <= now_ms && (!choice.image || removal_order(image, choice.image) < 0))
			choice.image = image;
	}
	return choice;
}
