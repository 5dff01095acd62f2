/* The text of one piece that base/json_split.c is gathering, held to the splitter's limits. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* Limits on one piece, after whitespace and unwanted members have been left out. */
#define JSON_SPLIT_MAX_BYTES  (4 << 20)
#define JSON_SPLIT_MAX_VALUES 50000
#define JSON_SPLIT_MAX_DEPTH  64

/* The string that stands for a part that was shed. */
#define JSON_SPLIT_SHED "(too large)"

struct json_position {
	size_t length;
	unsigned depth;
	uint64_t arrays; /* bit N: the container at depth N + 1 is an array */
};

/* Start from { 0 }. The first two functions take NULL for a piece that nobody wants. */
struct json_piece {
	struct buffer text;
	struct json_position at;
	struct json_position
		head; /* where to cut a refused piece, to keep the members that name it */
	size_t values;
	bool refused;
	struct error why;

	unsigned part_depth; /* see struct json_split_handler */
	struct {
		struct json_position at, head;
		size_t values;
	} before_part;
	size_t shedding; /* the containers of a shed part that are still open */
};

/* For text that holds no structure: part of a string, number or literal. */
void json_piece_put(struct json_piece *piece, const char *bytes, size_t size);

/* For one of {}[],: */
void json_piece_punctuate(struct json_piece *piece, char mark);

/* Gives the object, and empties the piece. False if refused: `*out` is then its head. */
bool json_piece_finish(struct json_piece *piece, json_t **out);
