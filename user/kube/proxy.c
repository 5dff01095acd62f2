#include "kube/proxy.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

struct proxy_ip {
	int family;
	uint8_t bytes[16];
};

struct proxy_server {
	const char *host, *port;
	struct proxy_ip ip; /* its family is 0 if the host is a name */
};

static struct proxy_ip parse_ip(const char *text)
{
	bool bracketed = *text == '[' && text[strlen(text) - 1] == ']';
	AUTO(free_memory) char *bare = bracketed ? xstrndup(text + 1, strlen(text) - 2) : NULL;
	struct proxy_ip ip = { .family = strchr(text, ':') ? AF_INET6 : AF_INET };

	return inet_pton(ip.family, bare ?: text, ip.bytes) == 1 ? ip : (struct proxy_ip){ 0 };
}

static unsigned ip_bits(const struct proxy_ip *ip)
{
	return ip->family == AF_INET ? 32 : 128;
}

static bool in_network(const struct proxy_ip *ip, const struct proxy_ip *network,
		       unsigned long bits)
{
	if (!ip->family || ip->family != network->family || bits > ip_bits(ip))
		return false;
	for (unsigned i = 0; i < bits; i++)
		if ((ip->bytes[i / 8] ^ network->bytes[i / 8]) & 0x80 >> i % 8)
			return false;
	return true;
}

/* "corp.test" is that name and all below it. ".corp.test" and "*.corp.test" are only below. */
static bool in_domain(const char *host, const char *domain)
{
	size_t extra;

	domain += skip_prefix(domain, "*.") != NULL;
	if (!*domain || strlen(domain) > strlen(host))
		return false;
	extra = strlen(host) - strlen(domain);
	return strcasecmp(host + extra, domain) == 0 &&
	       (*domain == '.' || extra == 0 || host[extra - 1] == '.');
}

/* One entry of $NO_PROXY, which is cut up on the way. */
static bool entry_matches(char *entry, const struct proxy_server *server)
{
	char *slash = strchr(entry, '/'), *colon = strrchr(entry, ':');
	struct proxy_ip ip;

	if (streq(entry, "*"))
		return true;
	if (slash) {
		*slash++ = '\0';
		ip = parse_ip(entry);
		return *slash && !slash[strspn(slash, "0123456789")] &&
		       in_network(&server->ip, &ip, strtoul(slash, NULL, 10));
	}
	/* The last colon of a bare IPv6 address starts no port. */
	if (colon && (colon == strchr(entry, ':') || colon[-1] == ']')) {
		*colon++ = '\0';
		if (*colon && !streq(colon, server->port))
			return false;
	}
	ip = parse_ip(entry);
	if (ip.family)
		return in_network(&server->ip, &ip, ip_bits(&ip));
	return !server->ip.family && in_domain(server->host, entry);
}

static bool is_exempt(const struct proxy_server *server)
{
	AUTO(free_memory)
	char *list = xasprintf("127.0.0.0/8,::1,%s", env_or_null("NO_PROXY") ?: getenv("no_proxy") ?: "");

	for (char *rest = list, *entry; (entry = strsep(&rest, ","));)
		if (entry_matches(text_trim(entry), server))
			return true;
	return streq(server->host, "localhost");
}

/* Go has a SOCKS proxy look the name up, and an HTTP proxy on port 80 where libcurl has 1080. */
static char *url_for_curl(const char *proxy)
{
	const char *socks = skip_prefix(proxy, "socks5://");
	char *text, *full = NULL;
	CURLU *url;

	if (socks)
		return xasprintf("socks5h://%s", socks);
	text = xasprintf("%s%s", strstr(proxy, "://") ? "" : "http://", proxy);
	url = curl_url();
	if (url && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
	    curl_url_get(url, CURLUPART_URL, &full, CURLU_DEFAULT_PORT) == CURLUE_OK) {
		free(text);
		text = xstrdup(full);
	}
	curl_free(full);
	curl_url_cleanup(url);
	return text;
}

char *proxy_choose(const char *configured, bool tls, const char *host, const char *port)
{
	const struct proxy_server server = { host, port, parse_ip(host) };
	const char *proxy = env_or_null(tls ? "HTTPS_PROXY" : "HTTP_PROXY")
				    ?: env_or_null(tls ? "https_proxy" : "http_proxy");

	if (configured)
		return *configured ? url_for_curl(configured) : xstrdup("");
	return proxy && !is_exempt(&server) ? url_for_curl(proxy) : xstrdup("");
}
