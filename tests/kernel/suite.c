#include "kernel/suite.h"

#include <stdio.h>
#include <unistd.h>

#include "kernel/tasks.h"

bool quick, counts_bytes = true;

int must(long result, const char *call, const char *file, int line)
{
	if (result >= 0)
		return (int)result;
	print_error("%s:%d: %s: %s\n", file, line, call, strerror(errno));
	if (in_task)
		_exit(1);
	_fail(file, line);
	return (int)result;
}

const char *text(const char *format, ...)
{
	static char texts[64][1024];
	static unsigned next;
	char *out = texts[next++ % ARRAY_SIZE(texts)];
	va_list args;

	va_start(args, format);
	vsnprintf(out, sizeof(texts[0]), format, args);
	va_end(args);
	return out;
}
