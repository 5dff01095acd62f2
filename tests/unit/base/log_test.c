#include "check.h"

#include <jansson.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/log.h"

#define FORGERY "a\n2030-01-01T00:00:00.000Z error \033[31m\"\\\xff"
#define INERT	"a\\x0a2030-01-01T00:00:00.000Z error \\x1b[31m\"\\\\xff"

/* What reaches standard error when `message` is logged as information and as a warning. */
static char *logged_with(enum log_level level, enum log_format format, const char *message,
			 json_t *fields)
{
	AUTO(close_fd) int file = memfd_create("log", 0);
	AUTO(close_fd) int saved = dup(STDERR_FILENO);
	struct buffer text = { 0 };

	dup2(file, STDERR_FILENO);
	log_configure(level, format);
	log_info("%s", message);
	if (fields)
		log_fields(LOG_LEVEL_WARN, fields, message);
	else
		log_warn("%s", message);
	dup2(saved, STDERR_FILENO);
	lseek(file, 0, SEEK_SET);
	assert_int_equal(buffer_read_fd(&text, file, SIZE_MAX), 0);
	return buffer_take(&text);
}

static char *logged(enum log_level level, enum log_format format, const char *message)
{
	return logged_with(level, format, message, NULL);
}

static void fields_stand_beside_the_message_and_cannot_act_on_a_terminal(void **state)
{
	const char *name =
		"a\n\033[2J\xc2\x9b\xe2\x80\xae"; /* NOLINT(misc-misleading-bidirectional) */
	json_auto_t *fields =
		json_pack("{ss sI ss}", "pod", name, "amount", INT64_C(1) << 40, "level", "forged");
	AUTO(free_memory) char *json = logged_with(LOG_LEVEL_WARN, LOG_FORMAT_JSON, "m", fields);
	AUTO(free_memory) char *text = logged_with(LOG_LEVEL_WARN, LOG_FORMAT_TEXT, "m", fields);
	json_auto_t *line = json_loads(json, 0, NULL);

	(void)state;
	for (const char *at = json; at[1]; at++)
		assert_in_range(*at, ' ', '~');
	assert_string_equal(json_string_value(json_object_get(line, "pod")), name);
	assert_int_equal(json_integer_value(json_object_get(line, "amount")), INT64_C(1) << 40);
	assert_string_equal(json_string_value(json_object_get(line, "level")), "warn");
	assert_string_equal(text + strlen("2030-01-01T00:00:00.000"), "Z warn  m\n");
}

static void a_name_cannot_forge_a_line(void **state)
{
	AUTO(free_memory) char *text = logged(LOG_LEVEL_WARN, LOG_FORMAT_TEXT, FORGERY);

	(void)state;
	assert_string_equal(text + strlen("2030-01-01T00:00:00.000"), "Z warn  " INERT "\n");
}

static void json_is_one_valid_object(void **state)
{
	AUTO(free_memory) char *text = logged(LOG_LEVEL_WARN, LOG_FORMAT_JSON, FORGERY);
	json_auto_t *line = json_loads(text, 0, NULL);

	(void)state;
	assert_string_equal(json_string_value(json_object_get(line, "message")), INERT);
	assert_string_equal(json_string_value(json_object_get(line, "level")), "warn");
	assert_int_equal(json_string_length(json_object_get(line, "time")), 24);
}

static void a_message_cut_inside_a_character_stays_valid(void **state)
{
	AUTO(buffer_free) struct buffer message = { 0 };
	AUTO(free_memory) char *text = NULL;
	json_auto_t *line = NULL;

	(void)state;
	while (message.length < 100000)
		buffer_puts(&message, "é");
	text = logged(LOG_LEVEL_WARN, LOG_FORMAT_JSON, message.data);
	line = json_loads(text, 0, NULL);
	assert_non_null(line);
	assert_in_range(strlen(text), 4000, 5000);
}

static void the_level_filters(void **state)
{
	AUTO(free_memory) char *none = logged(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT, "x");
	AUTO(free_memory) char *both = logged(LOG_LEVEL_INFO, LOG_FORMAT_TEXT, "x");

	(void)state;
	assert_string_equal(none, "");
	assert_non_null(strstr(both, " info  x\n"));
	assert_non_null(strstr(both, " warn  x\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_cannot_forge_a_line),
		cmocka_unit_test(fields_stand_beside_the_message_and_cannot_act_on_a_terminal),
		cmocka_unit_test(json_is_one_valid_object),
		cmocka_unit_test(a_message_cut_inside_a_character_stays_valid),
		cmocka_unit_test(the_level_filters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
