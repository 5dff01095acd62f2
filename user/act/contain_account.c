#include "act/contain_account.h"

#include "base/cleanup.h"
#include "policy/explain.h"
#include "policy/protection.h"

static void put_facts(struct buffer *out, const struct gauge_verdict *verdict,
		      const struct holder_row *row)
{
	const struct climb *climb = &row->containment.climb;
	struct sentence part;

	buffer_printf(out, "%s It holds %s%s", containment_sentence(verdict, row, &part),
		      explain_amount(verdict, containment_amount(row)).text,
		      gauge_resource(verdict->id) == FS_INODES ? " inodes" : "");
	if (row->containment.trigger == TRIGGER_LIMIT) {
		buffer_putc(out, '.');
		return;
	}
	if (climb->gain)
		buffer_printf(out, " there, and %sgained %s in %s",
			      row->group && row->group->count > 1 ? "its workload " : "",
			      explain_amount(verdict, climb->gain).text,
			      figure_span((double)climb->span_ms / 1000).text);
	buffer_printf(out, ". %s", explain_pressure(verdict, &part));
}

/* It comes last, since it is what long names may cut short. */
static void put_place(struct buffer *out, const struct holder_row *row)
{
	if (containment_spot(row)) {
		sentence_put_spot(out, containment_spot(row));
	} else if (row->containment.part != PART_ELSEWHERE && row->holding->largest_dir) {
		buffer_puts(out, " Its fullest directory is ");
		sentence_put_quote(out, row->holding->largest_dir);
		buffer_putc(out, '.');
	}
}

const char *contain_account(const struct gauge_verdict *verdict, const struct holder_row *row,
			    struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };

	put_facts(&words, verdict, row);
	put_place(&words, row);
	return sentence_end(&words, out);
}

static const char *remedy_of(const struct holder_row *row)
{
	if (row->containment.trigger == TRIGGER_LIMIT)
		return row->limit_source == LIMIT_OF_POD
			       ? "Delete files, or raise the annotation " INODE_LIMIT_ANNOTATION "."
			       : "Delete files, or ask the cluster's operators for a higher limit.";
	if (row->holder->kind != HOLDER_POD)
		return "Stop the growth and delete the files; a restart frees none.";
	return row->containment.part == PART_OWN
		       ? "Stop the growth, and delete the files or the pod."
		       : "Stop the growth and delete the files; those in a volume outlive the pod.";
}

const char *contain_advice(const struct gauge_verdict *verdict, const struct holder_row *row,
			   struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };

	buffer_puts(&words, "No more inodes for ");
	sentence_put_holder(&words, row->holder);
	buffer_puts(&words, ". ");
	put_facts(&words, verdict, row);
	buffer_printf(&words, " %s", remedy_of(row));
	put_place(&words, row);
	return sentence_end(&words, out);
}
