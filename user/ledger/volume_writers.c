#include "ledger/volume_writers.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* What a holder's `volume` points into. */
struct described_volume {
	struct volume volume;
	struct volume_writer *writers;
	const char **points; /* for each writer: where it has the volume mounted, or NULL */
};

void volume_writers_close(struct volume_writers *writers)
{
	arena_free(&writers->arena);
}

static struct described_volume *described(const struct account *volume)
{
	return volume && volume->holder ? (struct described_volume *)volume->holder->volume : NULL;
}

/* Its index among the volume's writers. */
static size_t writer_get(struct arena *arena, struct described_volume *volume,
			 const struct holder *holder)
{
	size_t count = volume->volume.writer_count;

	for (size_t i = 0; i < count; i++)
		if (volume->writers[i].holder == holder)
			return i;
	*ARENA_APPEND(arena, volume->points, count) = NULL;
	*ARENA_APPEND(arena, volume->writers, volume->volume.writer_count) =
		(struct volume_writer){ .holder = holder };
	volume->volume.writers = volume->writers;
	return count - 1;
}

static void add_share(struct arena *arena, const struct owner_slot *slot)
{
	struct described_volume *volume = described(slot->volume);
	size_t index;

	if (!volume || !slot->account->holder || !slot_total(slot))
		return;
	index = writer_get(arena, volume, slot->account->holder);
	for (enum gauge_id id = 0; id < GAUGES; id++)
		volume->writers[index].amount[id] += slot_amount(slot, id);
}

static void add_mounts(struct volume_writers *writers, const struct known_pod *pod)
{
	const struct holder *holder = pod->account->holder;

	for (size_t i = 0; i < pod->cgroup_count && holder && holder->running; i++) {
		const struct pod_cgroup *cgroup = &pod->cgroups[i];

		for (size_t j = 0; j < cgroup->writable_count; j++) {
			const struct writable_mount *mount = &cgroup->writable[j];
			struct described_volume *volume =
				mount->volume_id ? described(account_find(writers->accounts,
									  mount->volume_id))
						 : NULL;
			size_t index = volume ? writer_get(&writers->arena, volume, holder) : 0;

			if (volume)
				volume->points[index] = mount->point;
		}
	}
}

void volume_writers_report(struct volume_writers *writers)
{
	const struct host_volume *volume = writers->volumes->table;
	struct arena *arena = &writers->arena;

	arena_free(arena);
	if (!volume)
		return;
	for (; volume; volume = volume->hh.next) {
		struct holder *holder = volume->slot.account->holder;
		struct described_volume *fresh;

		if (!holder || holder->volume)
			continue;
		fresh = arena_alloc(arena, sizeof(*fresh));
		fresh->volume.path = holder->id + strlen(VOLUME_ID_PREFIX);
		holder->volume = &fresh->volume;
	}
	for (const struct share *share = writers->shares->table; share; share = share->hh.next)
		add_share(arena, &share->slot);
	for (const struct known_pod *pod = writers->pods->table; pod; pod = pod->hh.next)
		add_mounts(writers, pod);
}

/* As it is pinned: the longest names are cut. */
struct writer_name {
	char text[sizeof(((struct nt_volume *)0)->writers[0])];
};

static struct writer_name name_of(const struct pod *pod)
{
	struct writer_name name = { "" };

	if (pod)
		snprintf(name.text, sizeof(name.text), "%s/%s", pod->namespace, pod->name);
	return name;
}

static bool is_writing(const struct volume *volume, const char *name)
{
	for (size_t i = 0; i < volume->writer_count; i++)
		if (streq(name_of(volume->writers[i].holder->pod).text, name))
			return true;
	return false;
}

/* In place of the oldest that has ended. Where all those still write, it waits for its turn. */
static void remember(struct nt_volume *entry, const struct volume *volume, const struct pod *pod)
{
	struct writer_name name = name_of(pod);
	size_t spare = NT_VOLUME_WRITERS;

	for (size_t i = 0; i < NT_VOLUME_WRITERS; i++) {
		if (streq(entry->writers[i], name.text))
			return;
		if (!*entry->writers[i] || !is_writing(volume, entry->writers[i]))
			spare = i;
	}
	if (spare == NT_VOLUME_WRITERS)
		return;
	memmove(entry->writers[1], entry->writers[0], spare * sizeof(name));
	memcpy(entry->writers[0], name.text, sizeof(name));
}

static bool has_files(const struct volume_writer *writer)
{
	for (enum gauge_id id = 0; id < GAUGES; id++)
		if (writer->amount[id])
			return true;
	return false;
}

static void volume_name(struct volume_writers *writers, struct host_volume *volume)
{
	struct described_volume *found = described(volume->slot.account);
	struct nt_volume entry = volume->entry;
	const char *former = NULL;
	bool claimed = false;

	for (size_t i = 0; found && i < found->volume.writer_count; i++) {
		const struct pod *pod = found->writers[i].holder->pod;
		const char *claim = pod && found->points[i] && !claimed
					    ? label_value(pod->claim_mounts, pod->claim_mount_count,
							  found->points[i])
					    : NULL;

		/* Of files that are older than the counting, a mount is the only sign. */
		if (pod && (has_files(&found->writers[i]) || !*volume->entry.writers[0]))
			remember(&entry, &found->volume, pod);
		if (claim && *claim) {
			snprintf(entry.claim, sizeof(entry.claim), "%s/%s", pod->namespace, claim);
			claimed = true;
		}
	}
	if (!streq(entry.claim, volume->entry.claim) ||
	    memcmp(entry.writers, volume->entry.writers, sizeof(entry.writers)) != 0)
		host_volume_rename(writers->volumes, volume, &entry);
	if (!found)
		return;
	for (size_t i = 0; i < NT_VOLUME_WRITERS && *entry.writers[i]; i++)
		if (!is_writing(&found->volume, entry.writers[i]))
			former = arena_printf(&writers->arena, "%s%s%s", former ?: "",
					      former ? ", " : "", entry.writers[i]);
	found->volume.former_writers = former ?: found->volume.former_writers;
	found->volume.claim = *entry.claim ? volume->entry.claim : found->volume.claim;
}

void volume_writers_name(struct volume_writers *writers)
{
	for (struct host_volume *volume = writers->volumes->table; volume; volume = volume->hh.next)
		volume_name(writers, volume);
}
