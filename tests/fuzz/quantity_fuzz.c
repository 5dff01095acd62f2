/* A quantity agrees with strtold where that applies, and reads back from what we print. */
#include "fuzz.h"

#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/quantity.h"
#include "policy/resource_math.h"

static struct quantity reread(const char *name, int64_t amount)
{
	struct quantity again;

	assert(quantity_parse(resource_format(name, amount).text, &again) == 0);
	return again;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free_memory) char *text = xstrndup((const char *)data, size);
	struct quantity quantity;
	long double rough;
	int64_t milli, whole;
	char *suffix;

	if (quantity_parse(text, &quantity) < 0)
		return 0;
	milli = quantity_milli(quantity);
	whole = quantity_whole(quantity);
	assert((whole == 0) == (quantity.nanos == 0));
	assert(quantity_milli(reread("cpu", milli)) == milli);
	assert(quantity_whole(reread("memory", whole)) == whole);

	rough = strtold(text, &suffix);
	if (streq(suffix, "Gi"))
		rough *= 1 << 30;
	if ((!*suffix || streq(suffix, "Gi")) && fabsl(rough) < 1e18L)
		assert(fabsl((long double)quantity.nanos - rough * 1e9L) <=
		       1.01L + fabsl(rough) / 1e6L);
	return 0;
}
