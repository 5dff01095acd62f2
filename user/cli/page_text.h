/* What the commands share in showing an agent's JSON. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* To standard output, all in ASCII, so that no name in it acts on a terminal. */
void page_print(const json_t *json);

/* The integer at `key`; 0 if there is none, or it is negative. */
int64_t member_amount(const json_t *object, const char *key);

/* Of a spot or a place: "app: /var/lib/php/sessions", or the host's path. Not yet printable. */
void place_put_path(const json_t *place, struct buffer *out);

/* ", written by php-fpm", if the command is known. Likewise. */
void place_put_command(const json_t *place, struct buffer *out);

/* The target that names just this holder. The caller frees it. */
char *page_holder_name(const json_t *holder);
