/*
 * Whatever an agent or a port-forward sends, no view of it faults or can act on a terminal. The
 * first byte says what the rest is.
 */
#include "fuzz.h"

#include "cli/explain_view.h"
#include "cli/fleet_frame.h"
#include "cli/history_table.h"
#include "cli/rank_table.h"
#include "cli/top_frame.h"
#include "kube/http_reply.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include): bytes have no other way in but a TLS connection */
#include "kube/port_forward.c"

static void assert_inert(const char *text)
{
	AUTO(free_memory) char *joined = xstrdup(text);
	AUTO(free_memory) char *printable = NULL;

	for (char *end = joined; (end = strchr(end, '\n'));)
		*end = ' ';
	printable = text_to_printable(joined);
	assert(streq(printable, joined));
}

/* The WebSocket's frames, in two pieces, with the agent's HTTP reply inside them. */
static void feed_frames(const char *bytes, size_t size)
{
	static const char accepted[] =
		"HTTP/1.1 101 \r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
		"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"
		"Sec-WebSocket-Protocol: " PROTOCOL "\r\n\r\n";
	struct port_forward *forward = xcalloc(1, sizeof(*forward));

	*forward = (struct port_forward){ .max_bytes = 1 << 16, .key = "dGhlIHNhbXBsZSBub25jZQ==" };
	buffer_putc(&forward->request, CHANNEL_DATA);
	take_bytes(forward, accepted, strlen(accepted));
	assert(forward->websocket);
	take_bytes(forward, bytes, size / 2);
	take_bytes(forward, bytes + size / 2, size - size / 2);
	take_bytes(forward, "", 0);
	assert(forward->ended && (forward->result.error || forward->result.body));
	port_forward_free(forward);
}

static void feed_http(const char *bytes, size_t size)
{
	AUTO(http_reply_free) struct http_reply reply = { 0 };

	for (size_t at = 0; at < size; at += 7)
		if (http_reply_feed(&reply, bytes + at, MIN(size - at, 7)) < 0)
			return;
	if (http_reply_unpack(&reply, 1 << 16) == 0)
		assert(reply.body.length <= 1 << 16);
}

static void show_history(const struct agent_reply *reply, struct buffer *out)
{
	for (size_t form = 0; form < 4; form++) {
		AUTO(history_view_free)
		struct history_view view = { form % 2, .limit = 2, .width = form / 2 * 80 };

		history_view_add(reply, &view);
		history_view_finish(&view);
		history_table_render(&view, out);
		json_decref(history_view_json(&view));
	}
}

static void show_explanation(const struct buffer *body, struct buffer *out)
{
	json_auto_t *page = json_loadb(buffer_text(body), body->length, 0, NULL);
	const json_t *holder = json_array_get(json_object_get(page, "holders"), 0);

	explain_view_full(page, true, out);
	explain_view_others(&(struct explained){ page, holder }, 1, out);
}

static void put_frame(struct top_frame frame, struct buffer *out)
{
	buffer_puts(out, buffer_text(&frame.text));
	top_frame_free(&frame);
}

static void show_ranking(const struct agent_reply *reply, struct buffer *out)
{
	AUTO(fleet_ranking_free) struct fleet_ranking ranking = { 0 };
	AUTO(rank_reply_free) struct rank_reply decoded = { 0 };

	fleet_ranking_add(reply, &ranking);
	fleet_ranking_sort(&ranking);
	put_frame(fleet_frame_render(&ranking, &(struct fleet_view){ .width = 80 }), out);
	json_decref(fleet_ranking_json(&ranking));
	if (rank_reply_decode(reply->body, &decoded) < 0)
		return;
	rank_table_render(&decoded, 1, out);
	put_frame(top_frame_render(&decoded, &decoded, &(struct top_view){ 80, .height = 24 }),
		  out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_free) struct buffer body = { 0 };
	AUTO(buffer_free) struct buffer out = { 0 };
	const struct agent_reply reply = { "n1", 200, &body, NULL };

	if (size < 2)
		return 0;
	buffer_append(&body, data + 1, size - 1);
	if (*data == 'w')
		feed_frames(body.data, body.length);
	else if (*data == 'p')
		feed_http(body.data, body.length);
	else if (*data == 'h')
		show_history(&reply, &out);
	else if (*data == 'e')
		show_explanation(&body, &out);
	else
		show_ranking(&reply, &out);
	assert_inert(buffer_text(&out));
	return 0;
}
