/* The input is a word a line, then a NUL and a config file. A refusal has a message. */
#include "fuzz.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "config/command_line.h"

static void check_options(const struct options *options)
{
	char text[ADDRESS_TEXT_MAX];
	struct address again;
	struct error error;

	address_format(&options->listen, text);
	assert(address_parse(text, &again, &error) == 0 ||
	       strchr(options->listen.host, '%')); /* a zone, but no IPv6 address before it */
	assert(options->listen.port <= UINT16_MAX);
	assert(options->enforce <=
	       (ENFORCE_EVICT | ENFORCE_TAINT | ENFORCE_RECLAIM | ENFORCE_CONTAIN));
	assert(options->log_level <= LOG_LEVEL_ERROR && options->log_format <= LOG_FORMAT_JSON);
	assert(options->ledger.kubelet_dir && options->ledger.kubelet_dir[0] == '/');
	assert(!options->node_name || !strpbrk(options->node_name, "/?%& "));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free_memory) char *words = xstrndup((const char *)data, size);
	AUTO(close_fd) int fd = memfd_create("config", MFD_CLOEXEC);
	AUTO(free_memory) char *config = xasprintf("--config=/proc/self/fd/%d", fd);
	AUTO(options_free) struct options options = { 0 };
	size_t skipped = MIN(strlen(words) + 1, size);
	ssize_t written = write(fd, data + skipped, size - skipped);
	char command[] = "run", *argv[32] = { command }, *word;
	struct error error = { "" };
	size_t count = 1;

	assert(written == (ssize_t)(size - skipped));
	for (char *rest = words; count < ARRAY_SIZE(argv) - 1 && (word = strsep(&rest, "\n"));)
		if (*word)
			argv[count++] = word;
	argv[count++] = config; /* the last one wins, so no other file is opened */

	if (options_parse(FOR_RUN, (int)count, argv, &options, &error) < 0)
		assert(*error.text);
	else if (!options.help)
		check_options(&options);
	return 0;
}
