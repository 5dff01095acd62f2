/*
 * Preloaded by bench/taints, beside libfaketime. An agent asks the API server to end each watch
 * after timeoutSeconds, and takes a longer one for an outage, which restarts the wait of every
 * rule. The server's clock is the real one, so this divides that number by $TAINTS_SPEED.
 */
#define CURL_DISABLE_TYPECHECK

#include <curl/curl.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PARAMETER "&timeoutSeconds="

CURLcode(curl_easy_setopt)(CURL *easy, CURLoption option, ...)
{
	CURLcode (*next)(CURL *, CURLoption, ...) = dlsym(RTLD_NEXT, "curl_easy_setopt");
	const char *speed, *found;
	char *value, *rest, *url;
	CURLcode code;
	long seconds;
	va_list args;

	/* On a 64-bit machine, every option's value is passed as a pointer is. */
	va_start(args, option);
	value = va_arg(args, char *);
	va_end(args);
	if (option != CURLOPT_URL || !value)
		return next(easy, option, value);

	speed = getenv("TAINTS_SPEED");
	found = strstr(value, PARAMETER);
	if (!speed || !found)
		return next(easy, option, value);
	seconds = strtol(found + strlen(PARAMETER), &rest, 10) / strtol(speed, NULL, 10);
	if (asprintf(&url, "%.*s" PARAMETER "%ld%s", (int)(found - value), value, seconds, rest) <
	    0)
		return CURLE_OUT_OF_MEMORY;
	code = next(easy, option, url);
	free(url);
	return code;
}
