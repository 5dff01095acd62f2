/* What parses comes back the same from its own formatting. */
#include "fuzz.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/duration.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free_memory) char *input = xstrndup((const char *)data, size);
	struct error error = { "" };
	char text[DURATION_TEXT_SIZE];
	uint64_t ms = 0, again = 0;
	int err = duration_parse(input, &ms, &error);

	if (err) {
		assert(ms == 0 && error.text[0]);
		return 0;
	}
	assert(strlen(input) <= DURATION_MAX_LENGTH);

	duration_format(ms, text);
	err = duration_parse(text, &again, &error);
	/* Rounding up can carry the very longest duration out of range. */
	assert(ms > INT64_MAX / 1000000 || (err == 0 && again == ms));
	return 0;
}
