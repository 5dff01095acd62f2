#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"
#include "workload.h"

static const char usage[] =
	"Usage: workload COMMAND [OPTION...]\n"
	"\n"
	"  idle        do nothing\n"
	"  leak DIR    create empty files in DIR, and take each inode that a full disk gives back\n"
	"    --count N   stop at N files, and hold them\n"
	"    --rate N    files a second (full speed)\n"
	"    --unlinked  unlink each file, and keep it open\n"
	"    --retry     try again after EDQUOT, at the same rate, rather than exit\n"
	"  write FILE  append lines of text to FILE, or to standard output if it is -\n"
	"    --count N      stop at N bytes\n"
	"    --rate N       bytes a second (full speed)\n"
	"    --file-size N  FILE is a directory, to be filled with files of N bytes\n"
	"    --fallocate    allocate the bytes, and write none\n"
	"    --unlinked     unlink the file, and keep it open\n"
	"  churn DIR   append to, overwrite, truncate, punch and unlink 32 small files in DIR\n"
	"    --rate N      changes a second (full speed)\n"
	"    --until FILE  stop once FILE exists\n"
	"  keep DIR    open and delete each file that appears in DIR, and never close it\n"
	"  burn        spin on every CPU, or in --count processes\n"
	"  watch DIR   sample free inodes and bytes; print a summary on SIGTERM\n"
	"    --rate N    samples a second (1000)\n"
	"\n"
	"  --gate FILE    wait for FILE before starting\n"
	"  --done FILE    create FILE when the work is done\n"
	"  --exit         exit then, rather than idle\n"
	"  --catch-up     make up for as much as 5 s that a busy machine has cost --rate\n"
	"  --ignore-term  ignore SIGTERM\n"
	"  --stopwatch FILE --line N\n"
	"                 keep three 64-bit numbers in FILE: when leak or write last saw N inodes or\n"
	"                 bytes free, when it last worked (Unix microseconds), and if it saw less\n"
	"\n"
	"A number may end in Ki, Mi or Gi.\n";

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/*
 * Holds the rate from above. Time lost to a busy machine is not made up in a burst, which would be
 * a faster leak than the one asked for, except with --catch-up.
 */
void pace(const struct job *job, uint64_t done, uint64_t *due_ns)
{
	const uint64_t rate = job->rate, slack_ns = job->catch_up ? 5000000000 : 20000000;
	uint64_t now_ns = now_us() * 1000;

	if (!rate)
		return;
	if (*due_ns + slack_ns < now_ns)
		*due_ns = now_ns - slack_ns;
	*due_ns += done * 1000000000 / rate;
	if (*due_ns > now_ns + 1000000)
		usleep((useconds_t)((*due_ns - now_ns) / 1000));
}

pid_t fork_tied(void)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	if (child == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

static uint64_t parse_number(const char *text)
{
	static const char *const suffixes[] = { "", "Ki", "Mi", "Gi" };
	char *end;
	uint64_t value;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!errno && *text >= '1' && *text <= '9') {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
			if (streq(end, suffixes[i]))
				return value << (10 * i);
	}
	errx(2, "'%s' is not a positive number", text);
}

static struct job parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", required_argument, NULL, 'c' },
		{ "rate", required_argument, NULL, 'r' },
		{ "gate", required_argument, NULL, 'g' },
		{ "done", required_argument, NULL, 'd' },
		{ "until", required_argument, NULL, 'n' },
		{ "unlinked", no_argument, NULL, 'u' },
		{ "retry", no_argument, NULL, 't' },
		{ "catch-up", no_argument, NULL, 'a' },
		{ "exit", no_argument, NULL, 'e' },
		{ "ignore-term", no_argument, NULL, 'i' },
		{ "file-size", required_argument, NULL, 's' },
		{ "fallocate", no_argument, NULL, 'f' },
		{ "stopwatch", required_argument, NULL, 'w' },
		{ "line", required_argument, NULL, 'l' },
		{ 0 },
	};
	struct job job = { 0 };

	for (;;) {
		switch (getopt_long(argc, argv, "", options, NULL)) {
		case 'c':
			job.count = parse_number(optarg);
			break;
		case 'r':
			job.rate = parse_number(optarg);
			break;
		case 's':
			job.file_size = parse_number(optarg);
			break;
		case 'f':
			job.fallocate = true;
			break;
		case 'w':
			job.stopwatch = stopwatch_open(optarg);
			break;
		case 'l':
			job.line = parse_number(optarg);
			break;
		case 'g':
			job.gate = optarg;
			break;
		case 'd':
			job.done = optarg;
			break;
		case 'n':
			job.until = optarg;
			break;
		case 'u':
			job.unlinked = true;
			break;
		case 't':
			job.retry = true;
			break;
		case 'a':
			job.catch_up = true;
			break;
		case 'e':
			job.exit_when_done = true;
			break;
		case 'i':
			job.ignore_term = true;
			break;
		case -1:
			return job;
		default:
			exit(2);
		}
	}
}

/* Process 1 of a container gets no signal that it has no handler for. */
static void exit_at_once(int number)
{
	(void)number;
	_exit(0);
}

int main(int argc, char **argv)
{
	struct job job = parse_options(argc, argv);
	const char *command = optind < argc ? argv[optind] : "";
	int operands = argc - optind - 1;
	void (*work)(const struct job *) = NULL;

	if (streq(command, "leak") && operands == 1) {
		work = leak_files;
	} else if (streq(command, "write") && operands == 1) {
		work = write_bytes;
	} else if (streq(command, "churn") && operands == 1) {
		work = churn_bytes;
	} else if (streq(command, "keep") && operands == 1) {
		work = keep_files;
	} else if (streq(command, "watch") && operands == 1) {
		work = watch_free;
		job.exit_when_done = true;
	} else if (streq(command, "burn") && operands == 0) {
		work = burn_cpu;
	} else if (!streq(command, "idle") || operands != 0) {
		fputs(usage, stderr);
		return 2;
	}
	job.path = argv[optind + 1];

	signal(SIGTERM, job.ignore_term ? SIG_IGN : exit_at_once);
	while (job.gate && access(job.gate, F_OK) < 0)
		usleep(20000);
	if (work)
		work(&job);
	if (job.done && creat(job.done, 0644) < 0)
		err(1, "%s", job.done);
	while (!job.exit_when_done)
		pause();
	return 0;
}
