#include "base/json_piece.h"

#include <errno.h>

/* Room for an object's name and identity, which come before its labels and its spec. */
#define HEAD_BYTES 16384
/* A larger buffer is freed after its piece, since a watch lasts for months. */
#define KEPT_CAPACITY 65536

/* What the parts of a piece must leave for its other members. */
#define SPARE_BYTES  65536
#define SPARE_VALUES 256

_Static_assert(JSON_SPLIT_MAX_DEPTH <= 64, "one bit per level");

static void refuse(struct json_piece *piece, const char *before, int limit, const char *after)
{
	piece->refused = true;
	error_set(&piece->why, -E2BIG, "%s %d %s", before, limit, after);
}

/* Sheds the part that is being gathered, if there is one and it has no room for `size` more. */
static bool shed_if_full(struct json_piece *piece, size_t size)
{
	if (!piece->part_depth || piece->at.depth <= piece->part_depth ||
	    (piece->text.length + size <= JSON_SPLIT_MAX_BYTES - SPARE_BYTES &&
	     piece->values <= JSON_SPLIT_MAX_VALUES - SPARE_VALUES))
		return false;
	piece->shedding = piece->at.depth - piece->part_depth;
	piece->at = piece->before_part.at;
	piece->head = piece->before_part.head;
	piece->values = piece->before_part.values;
	buffer_truncate(&piece->text, piece->at.length);
	buffer_puts(&piece->text, "\"" JSON_SPLIT_SHED "\"");
	return true;
}

void json_piece_put(struct json_piece *piece, const char *bytes, size_t size)
{
	if (!piece || piece->refused || piece->shedding || shed_if_full(piece, size))
		return;
	if (piece->text.length + size > JSON_SPLIT_MAX_BYTES)
		refuse(piece, "larger than", JSON_SPLIT_MAX_BYTES >> 20, "MiB");
	else
		buffer_append(&piece->text, bytes, size);
}

void json_piece_punctuate(struct json_piece *piece, char mark)
{
	bool opens = mark == '{' || mark == '[', closes = mark == '}' || mark == ']';

	if (!piece || piece->refused)
		return;
	if (piece->shedding) {
		piece->shedding = piece->shedding + opens - closes;
		return;
	}
	piece->at.length = piece->text.length;
	if (mark == ',' && piece->at.length <= HEAD_BYTES)
		piece->head = piece->at;
	if (opens && piece->at.depth == piece->part_depth) {
		piece->before_part.at = piece->at;
		piece->before_part.head = piece->head;
		piece->before_part.values = piece->values;
	}
	if (opens && piece->at.depth == JSON_SPLIT_MAX_DEPTH) {
		refuse(piece, "nested more than", JSON_SPLIT_MAX_DEPTH, "levels deep");
	} else if ((opens || mark == ',') && ++piece->values > JSON_SPLIT_MAX_VALUES) {
		refuse(piece, "made of more than", JSON_SPLIT_MAX_VALUES, "values");
	} else if (opens) {
		piece->at.arrays &= ~(1ULL << piece->at.depth);
		piece->at.arrays |= (uint64_t)(mark == '[') << piece->at.depth++;
	} else if (closes) {
		piece->at.depth--;
	}
	json_piece_put(piece, &mark, 1);
}

static json_t *parse_object(const struct buffer *text, json_error_t *problem)
{
	json_t *json = json_loadb(buffer_text(text), text->length, JSON_ALLOW_NUL, problem);

	if (json_is_object(json))
		return json;
	json_decref(json);
	return NULL;
}

static json_t *parse_head(struct json_piece *piece)
{
	json_t *head;

	buffer_truncate(&piece->text, piece->head.length);
	for (unsigned depth = piece->head.depth; depth--;)
		buffer_putc(&piece->text, piece->head.arrays >> depth & 1 ? ']' : '}');
	head = parse_object(&piece->text, NULL);
	return head ? head : json_object();
}

bool json_piece_finish(struct json_piece *piece, json_t **out)
{
	json_error_t problem;
	json_t *json = piece->refused ? NULL : parse_object(&piece->text, &problem);

	if (!json && !piece->refused) {
		/* jansson goes on to quote the text, which may be a secret. */
		char *quote = strstr(problem.text, " near ");

		if (quote)
			*quote = '\0';
		if (buffer_text(&piece->text)[0] == '{')
			error_set(&piece->why, -EBADMSG, "not valid JSON (%s)", problem.text);
		else
			error_set(&piece->why, -EBADMSG, "not a JSON object");
	}
	*out = json ? json : parse_head(piece);

	if (piece->text.capacity > KEPT_CAPACITY)
		buffer_free(&piece->text);
	buffer_truncate(&piece->text, 0);
	piece->at = piece->head = (struct json_position){ 0 };
	piece->values = piece->shedding = 0;
	piece->refused = false;
	return json != NULL;
}
