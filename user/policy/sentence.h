/* Holders' names and users' paths, as they go into a sentence: printable, and of bounded length. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

/* Under the 1,024 bytes that an Event's note may have. */
struct sentence {
	char text[900];
};

void sentence_put_quote(struct buffer *out, const char *raw);
void sentence_put_pod(struct buffer *out, const struct pod *pod);
void sentence_put_holder(struct buffer *out, const struct holder *holder);

/* " The growth is in app: /tmp, written by php." Nothing for NULL. */
void sentence_put_spot(struct buffer *out, const struct spot *spot);

/* A copy of a volume's writers, the one that has most there first. The caller frees it. */
struct volume_writer *explain_writer_order(const struct volume *volume, enum gauge_id id);

/* Each fills in `out` and returns its text. */

/* As much of `words` as fits. */
const char *sentence_end(const struct buffer *words, struct sentence *out);

/* "pod default/web", "pod UID" if the API does not list it, "cgroup /system.slice", "images" or
 * "volume /mnt/data (claim shop/data)". */
const char *explain_holder(const struct holder *holder, struct sentence *out);

/* "written by shop/a and shop/b", with former writers; or who mounts it; or "". */
const char *explain_writers(const struct volume *volume, enum gauge_id id, struct sentence *out);
