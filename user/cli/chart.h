/* An amount through time, in a few lines of text with no escapes. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

#define CHART_WIDTH_MAX 64

struct chart {
	enum fs_resource resource;
	int64_t seconds;		 /* from the first value to the last, which is now */
	int64_t values[CHART_WIDTH_MAX]; /* a column each; none is negative */
	size_t count;
};

/* Its scale runs from the least value to the greatest. Without `unicode` it is ASCII. */
void chart_render(const struct chart *chart, bool unicode, struct buffer *out);

/* Whether the environment names a locale in UTF-8. */
bool locale_is_unicode(void);
