#include "cli/amounts.h"

#include "base/buffer.h"

bool run_is_short(const struct room run[FS_RESOURCES])
{
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		if (run[resource].free < run[resource].total / 10)
			return true;
	return false;
}

char *run_describe(const struct room run[FS_RESOURCES])
{
	struct buffer words = { 0 };

	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		if (run[resource].total > 0)
			buffer_printf(&words, "%s%s of %s%s free", words.length ? ", " : "",
				      amount_figure(resource, (int64_t)run[resource].free).text,
				      amount_figure(resource, (int64_t)run[resource].total).text,
				      resource == FS_INODES ? " inodes" : "");
	return buffer_take(&words);
}
