#include "kube/credential_files.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"

#define READ_WAIT_MS 250

/* Shared with the thread, which a stalled disk may keep alive after credential_files_close. */
struct credential_reader {
	atomic_uint references;
	int done_fd; /* an eventfd. The thread touches nothing below once it has written to it */
	char *paths[CREDENTIAL_KINDS];
	struct buffer texts[CREDENTIAL_KINDS];
	int results[CREDENTIAL_KINDS];
};

static void reader_release(struct credential_reader *reader)
{
	if (!reader || --reader->references > 0)
		return;
	for (enum credential_kind kind = 0; kind < CREDENTIAL_KINDS; kind++) {
		free(reader->paths[kind]);
		buffer_free(&reader->texts[kind]);
	}
	close_fd(&reader->done_fd);
	free(reader);
}

static void read_files(struct credential_reader *reader)
{
	for (enum credential_kind kind = 0; kind < CREDENTIAL_KINDS; kind++)
		if (reader->paths[kind])
			reader->results[kind] = buffer_read_file(
				&reader->texts[kind], reader->paths[kind],
				kind == CREDENTIAL_TOKEN ? TOKEN_MAX_BYTES : PEM_MAX_BYTES);
}

static void *reader_thread(void *context)
{
	struct credential_reader *reader = context;

	read_files(reader);
	eventfd_write(reader->done_fd, 1);
	reader_release(reader);
	return NULL;
}

static bool reader_start(struct credential_reader *reader)
{
	pthread_t thread;

	reader->references++;
	if (pthread_create(&thread, NULL, reader_thread, reader) != 0) {
		reader->references--;
		return false;
	}
	pthread_detach(thread);
	return true;
}

/* A file that is briefly missing or empty while it is replaced leaves its last text in use. */
static void take_texts(struct credential_files *files)
{
	for (enum credential_kind kind = 0; kind < CREDENTIAL_KINDS; kind++) {
		struct credential_file *file = &files->of[kind];
		struct buffer *text = &files->reader->texts[kind];
		bool is_blank = strspn(buffer_text(text), " \t\r\n") == text->length;

		file->result = files->reader->results[kind] ?: is_blank ? -ENODATA : 0;
		if (file->result == 0) {
			free(file->text);
			file->text = buffer_take(text);
		}
		buffer_free(text);
	}
}

void credential_files_open(struct credential_files *files, const struct credentials *c)
{
	struct credential_reader *reader = xcalloc(1, sizeof(*reader));

	*files = (struct credential_files){ .reader = reader };
	files->of[CREDENTIAL_CA].path = c->ca_data ? NULL : c->ca_file;
	files->of[CREDENTIAL_CERT].path = c->cert_data ? NULL : c->cert_file;
	files->of[CREDENTIAL_KEY].path = c->key_data ? NULL : c->key_file;
	files->of[CREDENTIAL_TOKEN].path = c->token_file;
	for (enum credential_kind kind = 0; kind < CREDENTIAL_KINDS; kind++)
		if (files->of[kind].path)
			reader->paths[kind] = xstrdup(files->of[kind].path);
	reader->references = 1;
	reader->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	read_files(reader);
	take_texts(files);
}

void credential_files_close(struct credential_files *files)
{
	reader_release(files->reader);
	for (enum credential_kind kind = 0; kind < CREDENTIAL_KINDS; kind++)
		free(files->of[kind].text);
}

int credential_files_fd(const struct credential_files *files)
{
	return files->reader->done_fd;
}

bool credential_files_tick(struct credential_files *files, bool needed, uint64_t now_ms)
{
	eventfd_t count;

	if (files->reading && eventfd_read(files->reader->done_fd, &count) == 0) {
		files->reading = false;
		take_texts(files);
	}
	if (needed && !files->reading && !files->wait_until_ms) {
		files->reading = reader_start(files->reader);
		files->wait_until_ms = now_ms + READ_WAIT_MS;
	}
	if (!needed || !files->reading || now_ms >= files->wait_until_ms)
		files->wait_until_ms = 0;
	return !files->wait_until_ms;
}
