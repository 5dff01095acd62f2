/* Preloaded by bench/taints before libfaketime, for what that misses of a $TAINTS_SPEED clock. */
#define CURL_DISABLE_TYPECHECK

#include <curl/curl.h>
#include <dlfcn.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PARAMETER "&timeoutSeconds="

static int speed = 1;
static int (*next_poll)(struct pollfd *, nfds_t, int);
static CURLcode (*next_setopt)(CURL *, CURLoption, ...);

__attribute__((constructor)) static void prepare(void)
{
	const char *text = getenv("TAINTS_SPEED");

	if (text)
		speed = (int)strtol(text, NULL, 10);
	next_poll = dlsym(RTLD_NEXT, "poll");
	next_setopt = dlsym(RTLD_NEXT, "curl_easy_setopt");
}

/* libfaketime rounds a timeout down, so an agent would spin through its last real millisecond. */
int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	if (timeout > 0 && timeout < INT_MAX - speed)
		timeout += speed - 1;
	return next_poll(fds, nfds, timeout);
}

/*
 * The API server lives in real time. So requests get their real time-outs, and a watch asks to be
 * ended sooner. An agent takes a time-out for an outage, which restarts the wait of every rule.
 */
CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...)
{
	char *value, *found, *rest, *url;
	CURLcode code;
	long seconds;
	va_list args;

	/* On a 64-bit machine, every option's value is passed as a pointer is. */
	va_start(args, option);
	value = va_arg(args, char *);
	va_end(args);
	if (option == CURLOPT_TIMEOUT_MS || option == CURLOPT_CONNECTTIMEOUT_MS)
		return next_setopt(curl, option, (long)value * speed);
	found = option == CURLOPT_URL && value ? strstr(value, PARAMETER) : NULL;
	if (!found)
		return next_setopt(curl, option, value);

	seconds = strtol(found + strlen(PARAMETER), &rest, 10) / speed;
	if (asprintf(&url, "%.*s" PARAMETER "%ld%s", (int)(found - value), value, seconds, rest) <
	    0)
		return CURLE_OUT_OF_MEMORY;
	code = next_setopt(curl, option, url);
	free(url);
	return code;
}
