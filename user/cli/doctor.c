#include <stdio.h>

#include "agent/agent.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor.h"
#include "cli/flags.h"

static const char about[] =
	"Checks whether 'nodetally run' would work here with the same flags, and gives a\n"
	"remedy for what would not. It changes nothing, and may run beside an agent. The\n"
	"exit status is 1 if a check fails.";

void doctor_note(struct doctor *doctor, enum doctor_finding finding, const char *subject,
		 const char *format, ...)
{
	static const char *const names[] = { "ok", "skip", "warn", "FAIL" };
	AUTO(free_memory) char *printable = PRINTABLE_MESSAGE(format);

	printf("%-4s  %-11s  %s\n", names[finding], subject, printable);
	fflush(stdout); /* the next check may take a while */
	doctor->failures += finding == FINDING_FAIL;
}

int cmd_doctor(int argc, char **argv)
{
	AUTO(options_free) struct options options = { 0 };
	struct doctor doctor = { .options = &options };
	int status = flags_read(FOR_DOCTOR, about, argc, argv, &options);

	if (status >= 0)
		return status;
	log_configure(options.log_level == LOG_LEVEL_DEBUG ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR,
		      options.log_format);
	agent_find_kubelet(&options);
	doctor_check_host(&doctor);
	doctor_check_api(&doctor);
	doctor_check_thresholds(&doctor);
	return doctor.failures ? EXIT_NO : EXIT_OK;
}
