/* The maps of the history. They are an object of their own, since they outlive the counts. */
#include "abi/history_rows.h"
#include "agent_map.h"

AGENT_MAP(nt_history, nt_decision, NT_DECISIONS);
AGENT_MAP(nt_history_sums, nt_sum, NT_SUMS);
AGENT_MAP(nt_history_info, nt_total, NT_TOTALS);
