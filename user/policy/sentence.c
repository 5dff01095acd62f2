#include "policy/sentence.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

/* A longer name or path loses its middle, so that the rest of the sentence always has room. */
#define QUOTE_MAX 140

/* Of more writers than this, the rest are counted. A long name leaves no room for another. */
#define WRITERS_MAX 3

/* The nearest place at or before `at` where a character of valid UTF-8 begins. */
static size_t character_start(const char *text, size_t at)
{
	while (at > 0 && (text[at] & 0xc0) == 0x80)
		at--;
	return at;
}

void sentence_put_quote(struct buffer *out, const char *raw)
{
	AUTO(free_memory) char *text = text_to_printable(raw);
	size_t length = strlen(text);

	if (length <= QUOTE_MAX) {
		buffer_puts(out, text);
		return;
	}
	buffer_append(out, text, character_start(text, QUOTE_MAX / 2));
	buffer_puts(out, "...");
	buffer_puts(out, text + character_start(text, length - QUOTE_MAX / 2));
}

const char *sentence_end(const struct buffer *words, struct sentence *out)
{
	const char *text = buffer_text(words);
	size_t length = character_start(text, MIN(words->length, sizeof(out->text) - 1));

	memcpy(out->text, text, length);
	out->text[length] = '\0';
	return out->text;
}

void sentence_put_pod(struct buffer *out, const struct pod *pod)
{
	sentence_put_quote(out, pod->namespace);
	buffer_putc(out, '/');
	sentence_put_quote(out, pod->name);
}

void sentence_put_holder(struct buffer *out, const struct holder *holder)
{
	if (holder->volume) {
		buffer_puts(out, "volume ");
		sentence_put_quote(out, holder->volume->path);
		if (holder->volume->claim) {
			buffer_puts(out, " (claim ");
			sentence_put_quote(out, holder->volume->claim);
			buffer_putc(out, ')');
		}
		return;
	}
	if (holder->kind == HOLDER_IMAGES) {
		buffer_puts(out, IMAGES_ID);
		return;
	}
	buffer_puts(out, holder->kind == HOLDER_POD ? "pod " : "cgroup ");
	if (holder->pod)
		sentence_put_pod(out, holder->pod);
	else
		sentence_put_quote(out, holder->id);
}

void sentence_put_spot(struct buffer *out, const struct spot *spot)
{
	if (!spot)
		return;
	buffer_puts(out, " The growth is in ");
	if (spot->container) {
		sentence_put_quote(out, spot->container);
		buffer_puts(out, ": ");
	}
	sentence_put_quote(out, spot->container ? spot->path : spot->host_path);
	if (spot->command) {
		buffer_puts(out, ", written by ");
		sentence_put_quote(out, spot->command);
	}
	buffer_putc(out, '.');
}

static int writer_order(const void *left, const void *right, void *id)
{
	const struct volume_writer *a = left, *b = right;
	const struct pod *of_a = a->holder->pod, *of_b = b->holder->pod;

	return ORDER(b->amount[*(enum gauge_id *)id], a->amount[*(enum gauge_id *)id]) ?:
	       ORDER(!of_a, !of_b) ?:
	       strcmp(of_a ? of_a->name : a->holder->id, of_b ? of_b->name : b->holder->id);
}

struct volume_writer *explain_writer_order(const struct volume *volume, enum gauge_id id)
{
	struct volume_writer *writers = xcalloc(volume->writer_count + 1, sizeof(*writers));

	for (size_t i = 0; i < volume->writer_count; i++)
		writers[i] = volume->writers[i];
	qsort_r(writers, volume->writer_count, sizeof(*writers), writer_order, &id);
	return writers;
}

static void put_names(struct buffer *out, const struct volume_writer *writers, size_t count)
{
	size_t start = out->length, named = 0;

	for (; named < MIN(count, WRITERS_MAX) && out->length - start < QUOTE_MAX; named++) {
		buffer_puts(out, !named ? "" : named + 1 < count ? ", " : " and ");
		if (writers[named].holder->pod)
			sentence_put_pod(out, writers[named].holder->pod);
		else
			sentence_put_holder(out, writers[named].holder);
	}
	if (named < count)
		buffer_printf(out, " and %zu more", count - named);
}

const char *explain_writers(const struct volume *volume, enum gauge_id id, struct sentence *out)
{
	AUTO(free_memory) struct volume_writer *writers = explain_writer_order(volume, id);
	AUTO(buffer_free) struct buffer words = { 0 };
	size_t active = 0;

	while (active < volume->writer_count && writers[active].amount[id])
		active++;
	if (volume->writer_count) {
		buffer_puts(&words, active ? "written by " : "mounted by ");
		put_names(&words, writers, active ?: volume->writer_count);
	}
	if (volume->former_writers) {
		buffer_puts(&words, active		   ? ", and earlier by "
				    : volume->writer_count ? ", and written earlier by "
							   : "written earlier by ");
		sentence_put_quote(&words, volume->former_writers);
	}
	return sentence_end(&words, out);
}

const char *explain_holder(const struct holder *holder, struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };

	sentence_put_holder(&words, holder);
	return sentence_end(&words, out);
}
